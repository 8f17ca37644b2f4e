// Package apiservers observes the cluster's API servers: which there are, what they
// serve, and what their metrics say. Each one loads the registration and dials the
// webhook by itself, so every result says how many of them it covers.
//
// A read is costly, so all callers share it. A caller says how old a result may be,
// and the Observer reads again only if its last one is older. Each kind of read has
// a mutex that is held while it is under way. The results are immutable, and the
// methods that take no context return the last one without waiting.
package apiservers

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/timing"
)

// An Observer is safe for concurrent use.
type Observer struct {
	// OnChange is called when Groups or StorageSize may have changed. Set it before Start.
	OnChange func()
	// OnMetrics is told of each reading of the metrics. It may be nil.
	OnMetrics func(*Metrics)

	config    *rest.Config
	clients   kubernetes.Interface
	clock     clock.PassiveClock
	intervals timing.Intervals

	rosterMu sync.Mutex
	roster   atomic.Pointer[Roster]

	discoveryMu sync.Mutex
	discovered  time.Time
	catalog     *diagnosis.Catalog
	groups      atomic.Pointer[[]string]
	version     atomic.Pointer[string]

	metricsMu     sync.Mutex
	metrics       *Metrics
	storage       atomic.Pointer[storageReading]
	storageWanted atomic.Bool
}

// NewObserver returns an observer that has yet to Start.
func NewObserver(config *rest.Config, clock clock.PassiveClock, intervals timing.Intervals) (*Observer, error) {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{} // a probe's answer is a warning
	clients, err := kubernetes.NewForConfig(config)
	o := &Observer{config: config, clients: clients, clock: clock, intervals: intervals}
	o.storage.Store(&storageReading{})
	return o, err
}

// Start keeps Roster, Groups and StorageSize up to date until ctx ends.
func (o *Observer) Start(ctx context.Context) error {
	var loops wait.Group
	loops.Start(func() { wait.UntilWithContext(ctx, o.listServers, o.intervals.Resources) })
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if _, err := o.Catalog(ctx, o.intervals.Resources); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot list the cluster's resources")
		}
		if o.storageWanted.Load() {
			o.Metrics(ctx, o.intervals.Storage)
		}
	}, o.intervals.Tick)
	loops.Wait()
	return nil
}

// Groups returns the names of the API groups that the cluster serves, or nil until they are known.
func (o *Observer) Groups() *[]string { return o.groups.Load() }

// Version returns that of the API servers when Sluice started. It is known once Groups are.
func (o *Observer) Version() string { return *o.version.Load() }

// Catalog returns the resources that the cluster serves. It returns the same pointer
// for as long as those stay the same.
func (o *Observer) Catalog(ctx context.Context, maxAge time.Duration) (*diagnosis.Catalog, error) {
	o.discoveryMu.Lock()
	defer o.discoveryMu.Unlock()
	if o.clock.Since(o.discovered) <= maxAge {
		return o.catalog, nil
	}
	if o.version.Load() == nil {
		info, err := o.clients.Discovery().ServerVersionWithContext(ctx)
		if err != nil {
			return nil, err
		}
		o.version.Store(&info.GitVersion)
	}
	groups, lists, err := o.clients.Discovery().ServerGroupsAndResourcesWithContext(ctx)
	catalog, err := diagnosis.NewCatalog(lists, err)
	if err != nil {
		return nil, err
	}
	if o.discovered = o.clock.Now(); !reflect.DeepEqual(catalog, o.catalog) {
		o.catalog = catalog
	}

	names := make([]string, len(groups))
	for i, group := range groups {
		names[i] = group.Name
	}
	slices.Sort(names)
	if old := o.groups.Load(); old == nil || !slices.Equal(*old, names) {
		o.groups.Store(&names)
		o.OnChange()
	}
	return o.catalog, nil
}

// Metrics returns the metrics of each API server that answers. A reading costs an
// API server a fifth of a second.
func (o *Observer) Metrics(ctx context.Context, maxAge time.Duration) *Metrics {
	o.metricsMu.Lock()
	defer o.metricsMu.Unlock()
	if o.metrics == nil || o.clock.Since(o.metrics.At) >= maxAge {
		o.metrics = o.Roster(ctx).readMetrics(ctx, o.clock.Now())
		o.storage.Store(o.storage.Load().after(o.metrics))
		if o.OnMetrics != nil {
			o.OnMetrics(o.metrics)
		}
		o.OnChange()
	}
	return o.metrics
}
