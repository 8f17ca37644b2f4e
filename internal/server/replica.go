package server

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"sluice.dev/sluice/controllers"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/counts"
	"sluice.dev/sluice/internal/counts/checkpoint"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/informers"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/stats"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/internal/telemetry"
	"sluice.dev/sluice/limiter"
	"sluice.dev/sluice/webhook"
)

// A replica is the parts of one server.
type replica struct {
	*Options
	log      logr.Logger
	draining func() bool
	wasReady atomic.Bool
	manager  manager.Manager
	clients  kubernetes.Interface

	// These three are what the other parts share.
	replicas   *health.Replicas
	stats      *stats.Table
	apiServers *apiservers.Observer

	state    controllers.State
	memory   *limiter.Memory
	failover *counts.Failover       // runs only with a shared store
	saved    *checkpoint.Checkpoint // runs only without one
	sharer   *stats.Sharer          // nil without a shared store
	archive  *stats.Archive
	guard    *storageguard.Guard
	priced   *pricedCluster
	webhook  *webhookServer
	registry *prometheus.Registry
	metrics  *telemetry.Metrics
	events   *telemetry.Events
}

// newReplica wires the parts together, and makes no call to the cluster. Events are sent until ctx ends.
func newReplica(ctx context.Context, o *Options, draining func() bool, log logr.Logger) (_ *replica, err error) {
	r := &replica{Options: o, log: log, draining: draining, stats: stats.NewTable(o.Clock, log), registry: prometheus.NewRegistry()}
	if r.manager, err = newManager(o, log); err != nil {
		return nil, err
	}
	config := r.manager.GetConfig()
	if r.clients, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	watches, err := corev1client.NewForConfig(forWatches(config))
	if err != nil {
		return nil, err
	}
	r.events = telemetry.NewEvents(ctx, r.clients.CoreV1())
	r.replicas = health.NewReplicas(health.Options{
		Core: r.clients.CoreV1(), Watches: watches.RESTClient(), Namespace: o.Namespace, Name: o.Name, Pod: o.Getenv("POD_NAME"),
		Announce: r.announce, Clock: o.Clock, Intervals: o.Intervals, Log: log,
	})
	if r.apiServers, err = apiservers.NewObserver(config, o.Clock, o.Intervals); err != nil {
		return nil, err
	}
	if r.webhook, err = newWebhookServer(o, r.manager); err != nil {
		return nil, err
	}
	return r, r.addAdmission(ctx)
}

// addAdmission sets up the webhook's handler, and the controllers that give it its policies.
func (r *replica) addAdmission(ctx context.Context) error {
	store, err := r.addStore()
	if err != nil {
		return err
	}
	namespaces, err := informers.NewNamespaces(ctx, forWatches(r.manager.GetConfig()))
	if err != nil {
		return err
	}
	inventory, err := informers.NewInventory(ctx, forWatches(r.manager.GetConfig()))
	if err != nil {
		return err
	}
	r.priced = &pricedCluster{Namespaces: namespaces, Inventory: inventory, clock: r.Clock}
	router := webhookpath.NewRouter(r.Clock)
	decider := r.Decider(admission.Assessor{Exemptions: r.state.Exemptions, NamespaceLabels: namespaces.Labels, Cluster: r.priced}, store, r.Clock)
	decider.StoreIsShared, r.guard = r.store != memoryStore, &decider.Guard
	r.apiServers.OnChange, err = controllers.Setup(r.manager, &controllers.Options{
		Client: r.manager.GetClient(), State: &r.state,
		Namespace: r.Namespace, Configuration: r.Name, Protection: r.Protection(), NamespaceLabels: namespaces.Labels, KeepLabels: namespaces.Keep,
		GetNamespace: namespaces.Get, Inventory: inventory,
		Replicas: r.replicas, Stats: r.stats, APIServers: r.apiServers, Lockouts: &decider.Lockouts, Guard: r.guard, Router: router, Certs: r.webhook.rotator,
		Event: r.events.OnPolicy, LockoutEvent: r.events.OnLockout, Forget: r.memory.Forget, Draining: r.draining, Clock: r.Clock, Intervals: r.Intervals,
	})
	if err != nil {
		return err
	}
	r.apiServers.OnMetrics = r.priced.readCounts
	r.archive = r.newArchive()

	r.metrics = telemetry.Register(r.registry, telemetry.Sources{
		Stats: r.stats, Replicas: r.replicas, Memory: r.memory, Failover: r.failover, Checkpoint: r.saved, Guard: r.guard,
		Ready: r.state.Ready, CertificateExpiry: r.webhook.certificateExpiry,
		Lockouts:    func(p *policy.Policy) int { return decider.Lockouts.Count(p, r.Clock.Now()) },
		StorageSize: func() int64 { size, _ := r.apiServers.StorageSize(); return size },
	})
	questions := stats.NewQueryHandler(stats.QueryOptions{Decider: decider, Table: r.stats, Namespace: r.Namespace, Caveat: r.caveat, HistoryProblem: r.archive.Problem})
	unfit := func() bool { return r.draining() || r.replicas.CutOff() }
	r.webhook.handle(unfit, webhook.NewHandler(webhook.Options{
		Routes: router, Decider: decider, Policies: r.state.Policies,
		Observe: r.observe, ObserveFault: r.metrics.ObserveError, Answer: questions.Answer,
	}))
	return errors.Join(r.manager.Add(r.webhook), r.manager.Add(r.apiServers), r.manager.Add(&health.FailOpenMonitor{
		Replicas: r.replicas, Metrics: r.apiServers.Metrics, HasPolicies: r.hasPolicies,
	}))
}

func (r *replica) hasPolicies() bool { return len(r.state.Policies().Policies()) > 0 }

func (r *replica) observe(w *policy.Write, d *admission.Decision, took time.Duration) {
	if r.stats.Observe(w, d); d.Refusal == nil {
		r.priced.counts.Observe(w)
	}
	r.metrics.ObserveDecision(took, d.Hold)
}

// announce leaves a line in the log for a new fault. One that can touch any number of
// policies also gets a count, and one Event on the replicas' ConfigMap.
func (r *replica) announce(f, previous *health.Fault) {
	reason, message := f.Cause.Reason(), r.replicas.Describe(f)
	if previous == nil {
		r.log.Info("Reporting in the Degraded condition", "reason", reason, "message", message)
	}
	if slices.Contains(health.ClusterReasons(), reason) {
		if r.metrics.ObserveFault(f, previous); previous == nil {
			r.events.On("ConfigMap", r.Namespace, r.replicas.ConfigMap(), reason, message)
		}
	}
}

// caveat says why the figures that a command gets may be too low, if they may.
func (r *replica) caveat() string {
	switch {
	case r.replicas.View().Has(health.PerReplicaCounts):
		return "Several replicas count apart, with no shared store, and these are the figures of only one."
	case r.sharer != nil && r.sharer.FailedAt() != nil:
		return "The shared store was unavailable at " + health.Stamp(*r.sharer.FailedAt()) + ", so these figures may lack other replicas' writes of that time."
	}
	return ""
}

// ready is the readiness check.
func (r *replica) ready() error {
	switch {
	case r.draining():
		return errors.New("shutting down")
	case !r.state.Loaded():
		return errors.New("the policies and the registration are not loaded yet")
	case r.webhook.certificateExpiry().IsZero():
		return errors.New("there is no serving certificate yet")
	case r.store != memoryStore && !r.failover.Tried():
		return errors.New("still connecting to the store")
	case !r.wasReady.Load() && !r.guard.Ready(): // a guard that is made later must not take a replica out of service
		return errors.New("still reading the size of etcd")
	case !r.wasReady.Load() && r.priced.Loading():
		return errors.New("still listing the workloads and claims")
	}
	r.wasReady.Store(true)
	return nil
}
