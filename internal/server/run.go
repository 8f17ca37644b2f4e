package server

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"sluice.dev/sluice/controllers"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/internal/server/metrics"
	"sluice.dev/sluice/internal/server/peers"
	"sluice.dev/sluice/internal/server/readiness"
	"sluice.dev/sluice/internal/server/storage"
	"sluice.dev/sluice/internal/server/tally"
	"sluice.dev/sluice/internal/server/uncounted"
	"sluice.dev/sluice/webhook"
)

// A process is what the parts of one replica share.
type process struct {
	client   client.Client
	clock    clock.PassiveClock
	log      logr.Logger
	draining func() bool
	paths    *webhookpath.Table
	peers    *peers.Table
	journal  *faults.Journal
}

func newProcess(stop context.Context, o *Options, mgr manager.Manager, lacks *faults.Lacks) *process {
	p := &process{
		client: client.WithFieldOwner(mgr.GetClient(), "sluice"), clock: o.Clock, log: mgr.GetLogger(),
		draining: func() bool { return stop.Err() != nil },
	}
	p.paths = webhookpath.NewTable(p.clock)
	p.peers = peers.New(p.paths.Replica(), o.store != memoryStore, p.draining, p.clock)
	p.journal = faults.NewJournal(p.client, client.ObjectKey{Namespace: o.Namespace, Name: o.Name + "-journal"}, lacks, p.clock, p.log)
	return p
}

// Run wires the parts together, and serves until the drain delay after stop ends.
func Run(stop context.Context, o *Options, log logr.Logger) error {
	if err := o.validate(); err != nil {
		return err
	}
	lacks := faults.NewLacks(log)
	mgr, err := newManager(o, log)
	if err != nil {
		return err
	}
	go logWhileDown(stop, mgr.GetConfig(), log)
	p := newProcess(stop, o, mgr, lacks)
	counts, board := tally.New(p.clock, log), &readiness.Board{}

	store, err := newStore(o, p, mgr, counts)
	if err != nil {
		return err
	}
	server, err := newWebhookServer(o, mgr)
	if err != nil {
		return err
	}
	labels, err := namespaceLabels(stop, mgr)
	if err != nil {
		return err
	}
	apiServers, err := apiservers.NewPool(mgr.GetConfig(), mgr.GetAPIReader(), lacks)
	if err != nil {
		return err
	}

	var exemptions atomic.Pointer[exemption.Table]
	decider := o.Decider(admission.Assessor{Exemptions: exemptions.Load, NamespaceLabels: labels}, store, p.clock)
	gauge := &storage.Gauge{Clock: p.clock, Read: apiServers.ReadMetrics}
	state, err := controllers.Setup(mgr, controllers.Options{
		Namespace:       o.Namespace,
		Configuration:   o.Name,
		Protection:      o.Protection(),
		Exemptions:      &exemptions,
		NamespaceLabels: labels,
		Routes:          p.paths,
		Tally:           counts,
		Readiness:       board,
		Journal:         p.journal,
		Peers:           p.peers,
		Lockouts:        &decider.Lockouts,
		Storage:         gauge,
		APIServers:      apiServers,
		Certs:           server.keeper,
		Forget:          store.memory.Forget,
		Draining:        p.draining,
		Now:             o.Clock.Now,
	})
	if err != nil {
		return err
	}
	insight, err := newInsight(p, mgr, store, decider, state.Policies)
	if err != nil {
		return err
	}
	auditor := &uncounted.Auditor{
		Journal: p.journal, Clock: p.clock, Read: apiServers.ReadMetrics, HadPredecessor: p.peers.HadPredecessor,
		Probed:      func() (bool, bool) { return board.Published(), state.Reachable() },
		HasPolicies: func() bool { return len(state.Policies().Policies()) > 0 },
	}

	registry := prometheus.NewRegistry()
	if o.metricsAddress != "0" {
		mux := http.NewServeMux()
		mux.Handle("/metrics", promhttp.HandlerFor(prometheus.Gatherers{registry, ctrlmetrics.Registry}, promhttp.HandlerOpts{}))
		if err := mgr.Add(&manager.Server{Name: "metrics", Server: &http.Server{Addr: o.metricsAddress, Handler: mux, ReadHeaderTimeout: callTimeout}}); err != nil {
			return err
		}
	}
	observer := metrics.Register(registry, metrics.Sources{
		Tally:             counts,
		Readiness:         board,
		Journal:           p.journal,
		Store:             store.state,
		Shut:              func(shut *policy.Policy) int { return decider.Lockouts.Count(shut, p.clock.Now()) },
		StorageSize:       gauge.Size,
		Uncounted:         auditor.Found,
		Reachable:         state.Reachable,
		CertificateExpiry: server.certificateExpiry,
	})
	server.handle(p.draining, webhook.NewHandler(webhook.Options{
		Routes:       p.paths,
		Peers:        p.peers,
		Policies:     state.Policies,
		Observe:      observer.Observe,
		ObserveWrite: insight.observe,
		Answer:       insight.desk.Answer,
		ObserveFault: observer.ObserveFault,
		Decider:      decider,
	}))

	ready := func(*http.Request) error {
		switch {
		case p.draining():
			return errors.New("shutting down")
		case !state.Loaded():
			return errors.New("the policies and the registration are not loaded yet")
		case server.certificateExpiry().IsZero():
			return errors.New("there is no serving certificate yet")
		case !store.ready():
			return errors.New("still loading the checkpoint, or connecting to the store")
		}
		return nil
	}
	watchPeers := manager.RunnableFunc(func(ctx context.Context) error {
		p.peers.Watch(ctx, p.journal, func() bool { return ready(nil) == nil })
		return nil
	})
	if err := errors.Join(
		mgr.Add(server), mgr.Add(p.journal), mgr.Add(apiServers), mgr.Add(auditor), mgr.Add(gauge), mgr.Add(watchPeers),
		mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("serving", ready),
	); err != nil {
		return err
	}
	return serveAndDrain(stop, mgr, store, o.drainDelay)
}

func serveAndDrain(stop context.Context, mgr manager.Manager, store *store, drainDelay time.Duration) error {
	// The store outlives the manager, so that it is there for the last review.
	keeping, closeStore := context.WithCancel(context.WithoutCancel(stop))
	var kept sync.WaitGroup
	kept.Go(func() { store.run(keeping) })
	defer kept.Wait()
	defer closeStore()

	// The API server learns late that an endpoint is gone, and under
	// failurePolicy: Ignore every call that finds nobody is a free write.
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	context.AfterFunc(stop, func() {
		mgr.GetLogger().Info("Draining", "delay", drainDelay.String())
		time.AfterFunc(drainDelay, cancel)
	})
	return mgr.Start(ctx)
}
