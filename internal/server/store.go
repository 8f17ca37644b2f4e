package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/counts"
	"sluice.dev/sluice/internal/counts/checkpoint"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/stats"
	"sluice.dev/sluice/limiter"
	"sluice.dev/sluice/limiter/valkey"
)

const sweepInterval = 10 * time.Second

func (o *Options) keepsCheckpoint() bool { return o.checkpoint && o.store == memoryStore }

// addStore sets up wherever the counts are kept, and returns the store to count in.
func (r *replica) addStore() (limiter.Store, error) {
	started := r.Clock.Now()
	r.memory = limiter.NewMemory(limiter.MemoryOptions{
		Now:        func() time.Time { return started.Add(r.Clock.Since(started)) }, // never steps back
		MaxBuckets: r.maxBuckets, Portable: r.keepsCheckpoint(),
		OnEvict: r.stats.ObserveEviction,
	})
	r.failover = &counts.Failover{Local: r.memory, Replicas: r.replicas}
	r.saved = &checkpoint.Checkpoint{
		Secrets: r.clients.CoreV1().Secrets(r.Namespace), Name: r.Name + "-checkpoint", Memory: r.memory, Replicas: r.replicas, Draining: r.draining,
	}
	if r.store == memoryStore {
		return r.memory, nil
	}
	remote, err := newRemoteStore(r.Options, r.manager.GetClient())
	if err != nil {
		return nil, err
	}
	r.failover.Shared, r.sharer = remote, stats.Share(r.stats, remote.NewRelay().Exchange)
	return r.failover, r.manager.Add(r.sharer)
}

// loadCounts takes in the checkpoint, if there is one. It fails only if ctx ends first.
func (r *replica) loadCounts(ctx context.Context) error {
	switch {
	case r.store != memoryStore:
		r.replicas.Update(func(own *health.Record) { own.Store.Shared = true })
	case r.checkpoint:
		return r.saved.Load(ctx)
	default:
		r.replicas.Set(health.Fault{Cause: health.CheckpointOff}, true)
		r.replicas.ReportAtStart(health.Fault{Cause: health.NoCheckpoint})
	}
	return nil
}

// keepCounts runs until ctx ends, and then saves or closes the store. The replica must have joined the others.
func (r *replica) keepCounts(ctx context.Context) {
	go wait.Until(r.memory.Sweep, sweepInterval, ctx.Done())
	if r.store != memoryStore {
		r.failover.Run(ctx)
		return
	}
	r.replicas.UseCounts(memoryStore) // loadCounts has reported any loss
	if r.checkpoint {
		r.saved.Run(ctx)
	}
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
