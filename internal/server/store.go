package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/server/checkpoint"
	"sluice.dev/sluice/internal/server/failover"
	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/internal/server/metrics"
	"sluice.dev/sluice/internal/server/tally"
	"sluice.dev/sluice/limiter"
	"sluice.dev/sluice/limiter/valkey"
)

const sweepInterval = 10 * time.Second

// A store is the memory, alone or as the fallback of a shared store.
type store struct {
	limiter.Store
	memory *limiter.Memory

	shared     *failover.Store    // nil with --store=memory
	relay      *valkey.Relay      // nil with --store=memory
	monitor    *failover.Monitor  // nil with --store=memory
	checkpoint *checkpoint.Keeper // nil with a shared store or --checkpoint=false
	process    *process
}

func newStore(o *Options, p *process, mgr manager.Manager, counts *tally.Tally) (*store, error) {
	keepsCheckpoint := o.checkpoint && o.store == memoryStore
	started := o.Clock.Now()
	monotonic := func() time.Time { return started.Add(o.Clock.Since(started)) }
	memory := limiter.NewMemory(limiter.MemoryOptions{Now: monotonic, MaxBuckets: o.maxBuckets, OnEvict: counts.ObserveEviction, Portable: keepsCheckpoint})
	s := &store{Store: memory, memory: memory, process: p}

	if o.store != memoryStore {
		remote, err := newRemoteStore(o, p.client)
		if err != nil {
			return nil, err
		}
		s.shared = failover.New(remote, memory, p.log)
		s.Store, s.monitor = s.shared, &failover.Monitor{Store: s.shared, Inspect: remote.Inspect, Journal: p.journal, Clock: p.clock}
		s.relay = remote.NewRelay()
		return s, mgr.Add(s.monitor)
	}
	if keepsCheckpoint {
		core, err := corev1client.NewForConfig(forWatches(mgr.GetConfig()))
		if err != nil {
			return nil, err
		}
		s.checkpoint = &checkpoint.Keeper{
			Secrets: core.Secrets(o.Namespace), Name: o.Name + "-checkpoint", Replica: p.paths.Replica(), Memory: memory,
			Journal: p.journal, Peers: p.peers, Draining: p.draining, Clock: p.clock, Log: p.log,
		}
	}
	return s, nil
}

func newRemoteStore(o *Options, c client.Client) (*valkey.Store, error) {
	options := valkey.Options{
		URL:              o.store,
		Password:         o.Getenv(passwordVariable),
		SentinelUsername: o.Getenv(sentinelUsernameVariable),
		SentinelPassword: o.Getenv(sentinelPasswordVariable),
		Credentials:      &valkey.Credentials{},
		Timeout:          failover.Timeout,
		Installation:     cmp.Or(o.storeKeyPrefix, o.Namespace+"."+o.Name),
	}
	if o.storePasswordSecret != "" {
		options.Credentials.Password = (&passwordKeeper{client: c, secret: client.ObjectKey{Namespace: o.Namespace, Name: o.storePasswordSecret}}).lookUp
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

// run keeps the store until ctx ends, and then saves or closes it.
func (s *store) run(ctx context.Context) {
	go wait.Until(s.memory.Sweep, sweepInterval, ctx.Done())
	if s.shared != nil {
		s.shared.Run(ctx)
		return
	}

	go s.noteStartInMemory(ctx)
	if s.checkpoint != nil {
		s.checkpoint.Run(ctx)
	}
	<-ctx.Done()
}

func (s *store) noteStartInMemory(ctx context.Context) {
	journal, started := s.process.journal, s.process.clock.Now()
	restarted := s.process.peers.HadPredecessor(ctx) // this also waits for the API server
	journal.UseCounts(ctx, memoryStore, "")
	if s.checkpoint != nil {
		return
	}
	journal.Lack(faults.FeatureCheckpoint, "The checkpoint is turned off, so a restart refills every budget.")
	if restarted {
		journal.Report(ctx, faults.Fault{
			Reason: v1alpha1.ReasonCountsLost, Cause: "restart", Happened: started,
			Message: "Sluice restarted with the checkpoint turned off, so every budget was refilled.",
		})
	}
}

// ready reports false while serving would hand out fresh budgets for no reason.
func (s *store) ready() bool {
	return (s.shared == nil || s.shared.Tried()) && (s.checkpoint == nil || s.checkpoint.Loaded())
}

// state is what the metrics show of the store.
func (s *store) state() metrics.Store {
	state := metrics.Store{Buckets: s.memory.Len()}
	if s.shared != nil {
		state.Down, state.Errors, state.MayEvict = s.shared.Down(), s.shared.Errors(), s.monitor.MayEvict()
	}
	if s.checkpoint != nil {
		state.CheckpointBytes, state.CheckpointDropped = s.checkpoint.Size()
	}
	return state
}
