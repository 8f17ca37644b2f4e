package server

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/admission/decisionflags"
	"sluice.dev/sluice/internal/counts"
	"sluice.dev/sluice/internal/timing"
	"sluice.dev/sluice/limiter"
)

// Passwords come from the environment, which unlike arguments is not on show.
const (
	passwordVariable         = "SLUICE_STORE_PASSWORD"
	sentinelUsernameVariable = "SLUICE_STORE_SENTINEL_USERNAME"
	sentinelPasswordVariable = "SLUICE_STORE_SENTINEL_PASSWORD"
)

const memoryStore = "memory"

const (
	// answerTime is what a held write needs of the webhook's timeout, besides its hold.
	answerTime = 500 * time.Millisecond

	// shutdownTime is what a replica may need after its drain delay, to answer
	// the last calls and to save its counts.
	shutdownTime = 30 * time.Second

	// maxLogLevel stays below the levels at which client-go logs requests, which hold Secrets.
	maxLogLevel = 5
)

// Options configure one replica. AddFlags sets those that are not exported.
type Options struct {
	decisionflags.Flags

	// Clock, Intervals, StoreTimeout and Getenv are there for specs to replace.
	Clock        clock.PassiveClock
	Intervals    timing.Intervals
	StoreTimeout time.Duration
	Getenv       func(string) string

	kubeconfig                                    string
	webhookAddress, metricsAddress, healthAddress string
	certDir, clientCAFile, clientName             string
	store, storeCAFile, storeKeyPrefix            string
	storePasswordSecret, storeClientCertDir       string
	checkpoint                                    bool
	maxBuckets                                    int
	drainDelay                                    time.Duration
	webhookTimeout, terminationGracePeriod        time.Duration
	logLevel                                      int
}

// NewOptions returns the options of a real installation, before its flags.
func NewOptions() *Options {
	return &Options{Clock: clock.RealClock{}, Intervals: timing.Default(), StoreTimeout: counts.SharedTimeout, Getenv: os.Getenv}
}

// AddFlags declares the flags of "sluice serve", and sets their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	o.Flags.AddFlags(flags)
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "path to a kubeconfig (default: in-cluster)")
	flags.StringVar(&o.webhookAddress, "webhook-bind-address", ":9443", "address of the webhook")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", ":8080", "address of /metrics, or 0 for none")
	flags.StringVar(&o.healthAddress, "health-probe-bind-address", ":8081", "address of /healthz and /readyz")
	flags.StringVar(&o.certDir, "cert-dir", "", "serve tls.crt and tls.key from this directory, and leave the caBundle to their issuer")
	flags.StringVar(&o.clientCAFile, "client-ca-file", "", "require callers to show a certificate from a CA in this file")
	flags.StringVar(&o.clientName, "client-name", "", "require this common name in a caller's certificate")
	flags.StringVar(&o.store, "store", memoryStore,
		"where counts live: memory, or a valkey://, valkeys://, redis:// or rediss:// URL with its password in $"+passwordVariable)
	flags.StringVar(&o.storeCAFile, "store-ca-file", "", "trust the CAs in this file for the store's TLS")
	flags.StringVar(&o.storeKeyPrefix, "store-key-prefix", "", "a name that is part of every key, so that several installations can share a store (default: NAMESPACE.NAME)")
	flags.StringVar(&o.storeClientCertDir, "store-client-cert-dir", "", "show the store the client certificate in tls.crt and tls.key of this directory")
	flags.StringVar(&o.storePasswordSecret, "store-password-secret", "",
		"take the store's password from the key password of this Secret, and generate one there if it has none")
	flags.BoolVar(&o.checkpoint, "checkpoint", true, "with --store=memory, keep the counts in the Secret NAME-checkpoint, so that they outlive the process")
	flags.IntVar(&o.maxBuckets, "max-buckets", limiter.DefaultMaxBuckets, "most buckets to keep in memory")
	flags.DurationVar(&o.drainDelay, "drain-delay", 5*time.Second, "how long to keep answering after SIGTERM")
	flags.DurationVar(&o.webhookTimeout, "webhook-timeout", 0, "how long the API server waits for an answer; if set, --max-delay must fit in it")
	flags.DurationVar(&o.terminationGracePeriod, "termination-grace-period", 0,
		"how long the kubelet waits after SIGTERM; if set, --drain-delay must fit in it")
	flags.IntVar(&o.logLevel, "log-level", 0, "how much to log, from 0 to 5; level 2 adds the details of Sluice's own work")
}

func (o *Options) validate() error {
	switch {
	case o.maxBuckets < 1:
		return fmt.Errorf("--max-buckets is %d, want at least 1", o.maxBuckets)
	case o.drainDelay < 0:
		return errors.New("--drain-delay is negative")
	case o.webhookTimeout != 0 && o.MaxDelay > o.webhookTimeout-answerTime:
		return fmt.Errorf("--max-delay of %v does not fit in --webhook-timeout of %v, so a held write would time out and go to failurePolicy: "+
			"keep the chart's maxDelay at least %v under webhook.timeoutSeconds", o.MaxDelay, o.webhookTimeout, answerTime)
	case o.terminationGracePeriod != 0 && o.drainDelay > o.terminationGracePeriod-shutdownTime:
		return fmt.Errorf("--drain-delay of %v does not fit in --termination-grace-period of %v, so the kubelet could kill Sluice before it has saved its counts: "+
			"keep the chart's drainDelay at least %v under terminationGracePeriodSeconds", o.drainDelay, o.terminationGracePeriod, shutdownTime)
	case o.logLevel < 0 || o.logLevel > maxLogLevel:
		return fmt.Errorf("--log-level is %d, want from 0 to %d", o.logLevel, maxLogLevel)
	case o.clientName != "" && o.clientCAFile == "":
		return errors.New("--client-name needs --client-ca-file")
	}
	if o.store != memoryStore {
		if _, err := newRemoteStore(o, nil); err != nil { // it connects only later
			return err
		}
	}
	return o.Validate()
}

func (o *Options) webhookHostPort() (host string, port int, err error) {
	host, text, err := net.SplitHostPort(o.webhookAddress)
	number, _ := strconv.ParseUint(text, 10, 64)
	if err != nil || number < 1 || number > 65535 {
		return "", 0, fmt.Errorf("--webhook-bind-address is %q, want an address and a port, such as :9443", o.webhookAddress)
	}
	return host, int(number), nil
}
