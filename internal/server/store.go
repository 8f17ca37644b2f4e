package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/counts"
	"sluice.dev/sluice/internal/counts/checkpoint"
	"sluice.dev/sluice/internal/stats"
	"sluice.dev/sluice/limiter"
	"sluice.dev/sluice/limiter/valkey"
)

func (o *Options) keepsCheckpoint() bool { return o.checkpoint && o.store == memoryStore }

// addStore sets up wherever the counts are kept.
func (r *replica) addStore() error {
	started := r.Clock.Now()
	memory := limiter.NewMemory(limiter.MemoryOptions{
		Now:        func() time.Time { return started.Add(r.Clock.Since(started)) }, // never steps back
		MaxBuckets: r.maxBuckets, Portable: r.keepsCheckpoint(),
		OnEvict: r.stats.ObserveEviction,
	})

	switch {
	case r.store != memoryStore:
		remote, err := newRemoteStore(r.Options, r.manager.GetClient())
		if err != nil {
			return err
		}
		r.counts, r.sharer = counts.InShared(remote, memory, r.replicas), stats.Share(r.stats, remote.NewRelay().Exchange)
		return r.manager.Add(r.sharer)
	case r.checkpoint:
		saved := &checkpoint.Checkpoint{
			Secrets: r.clients.CoreV1().Secrets(r.Namespace), Name: r.Name + "-checkpoint", Memory: memory, Replicas: r.replicas, Draining: r.draining,
		}
		r.counts = counts.InMemory(memory, saved, r.replicas)
	default:
		r.counts = counts.InMemory(memory, nil, r.replicas)
	}
	return nil
}

func newRemoteStore(o *Options, c client.Client) (*valkey.Store, error) {
	options := valkey.Options{
		URL:              o.store,
		Password:         o.Getenv(passwordVariable),
		SentinelUsername: o.Getenv(sentinelUsernameVariable),
		SentinelPassword: o.Getenv(sentinelPasswordVariable),
		Credentials:      &valkey.Credentials{},
		Timeout:          o.StoreTimeout,
		Installation:     cmp.Or(o.storeKeyPrefix, o.Namespace+"."+o.Name),
	}
	if o.storePasswordSecret != "" {
		options.Credentials.Password = (&counts.PasswordSecret{Client: c, Key: client.ObjectKey{Namespace: o.Namespace, Name: o.storePasswordSecret}}).LookUp
	}
	if o.storeCAFile != "" {
		var err error
		if options.RootCAs, err = cert.NewPool(o.storeCAFile); err != nil {
			return nil, fmt.Errorf("--store-ca-file: %w", err)
		}
	}
	if dir := o.storeClientCertDir; dir != "" {
		// Each connection reads the files, so a renewal needs no restart.
		options.Credentials.Certificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
			return &pair, err
		}
		if _, err := options.Credentials.Certificate(nil); err != nil {
			return nil, fmt.Errorf("--store-client-cert-dir: %w", err)
		}
	}
	remote, err := valkey.New(options)
	if err != nil {
		return nil, fmt.Errorf("--store: %w", err)
	}
	return remote, nil
}
