package health

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/internal/apiservers"
)

const (
	watchdogInterval = 250 * time.Millisecond
	// A gap this long between two turns of the watchdog shows that the process was not running.
	stall = time.Second

	maxClockStep = time.Minute
	// maxServers bounds FailedOpen.Calls while Sluice cannot see which API servers are gone.
	maxServers = 32
)

// A FailOpenMonitor finds the writes that passed while Sluice did not answer. Only the
// API servers know of those, so it compares their counters with the last reading that
// any replica has published.
type FailOpenMonitor struct {
	Replicas *Replicas
	// Metrics is the observer's.
	Metrics func(ctx context.Context, maxAge time.Duration) *apiservers.Metrics
	// HasPolicies is false while the API servers have no reason to call Sluice.
	HasPolicies func() bool

	stalled     atomic.Bool
	lastWatched time.Time // belongs to watch

	// The rest belongs to step.
	last              *apiservers.Metrics
	lastRead, trouble time.Time
	reachable         bool
}

// Start monitors until ctx ends.
func (m *FailOpenMonitor) Start(ctx context.Context) error {
	go wait.Until(m.watch, watchdogInterval, ctx.Done())
	wait.UntilWithContext(ctx, m.step, watchdogInterval)
	return nil
}

// watch runs beside the readings, so that a slow one is not taken for a stall.
func (m *FailOpenMonitor) watch() {
	now := m.Replicas.Clock.Now()
	if now.Sub(m.lastWatched) > stall {
		m.stalled.Store(true)
	}
	m.lastWatched = now
}

// step takes a reading in each interval, and sooner after a sign of trouble.
func (m *FailOpenMonitor) step(ctx context.Context) {
	clock, intervals, view := m.Replicas.Clock, &m.Replicas.Intervals, m.Replicas.View()
	if view.own.Probe == nil {
		return // calls may still be failing
	}
	if m.stalled.Swap(false) || view.Reachable() != m.reachable {
		m.trouble, m.reachable = clock.Now(), view.Reachable()
	}

	if m.last == nil || m.last.At.Before(m.trouble) {
		m.compare(m.Metrics(ctx, intervals.MetricsAfterTrouble))
	} else if m.HasPolicies() {
		m.compare(m.Metrics(ctx, intervals.Metrics))
	}
}

func (m *FailOpenMonitor) compare(metrics *apiservers.Metrics) {
	r := m.Replicas
	if metrics == m.last || m.last == nil && metrics.At.Before(m.trouble) {
		return
	}
	m.last = metrics

	problem := metrics.Problem
	if slices.ContainsFunc(metrics.Readings, func(r apiservers.Reading) bool { return r.Started.IsZero() || m.reachable && !r.HasWebhooks }) {
		problem = apiservers.Filtered
	}
	if age := metrics.At.Sub(m.lastRead); problem == apiservers.NoAnswer && (m.lastRead.IsZero() || age < 2*r.Intervals.Metrics) {
		// The API server may only be restarting, so try again soon.
		if m.trouble = metrics.At.Add(time.Nanosecond); age <= r.Intervals.Metrics+r.Intervals.MetricsAfterTrouble {
			return
		}
	}
	r.Set(Fault{Cause: MetricsUnreadable, Detail: string(problem)}, problem != "")
	r.Set(Fault{Cause: ServersUnseen, Coverage: metrics.Coverage}, problem == "" && !metrics.Coverage.Complete())
	if problem == "" {
		m.record(metrics)
	}
}

func (m *FailOpenMonitor) record(metrics *apiservers.Metrics) {
	r, view := m.Replicas, m.Replicas.View()
	before := view.inherited.FailedOpen
	if !r.Restarted && m.lastRead.IsZero() {
		before = FailedOpen{} // an API server also remembers the calls to an earlier installation
	}
	calls, added, gone := countCalls(before.Calls, metrics)

	// The faults come first, so that no view has the reading without them.
	switch {
	case added > 0 && before.Calls == nil && r.Restarted:
		r.Report(Fault{Cause: CallsUndated, Count: added})
	case added > 0 && before.Calls != nil:
		f := Fault{Cause: Unanswered, Count: added, After: before.At}
		if episode := view.find(Unanswered); episode != nil {
			f.Count, f.After = episode.Count+added, episode.After
		}
		r.Report(f)
	}
	if gone && !before.At.IsZero() {
		r.Report(Fault{Cause: ServerRestarted, After: before.At})
	}
	r.Update(func(own *Record) { own.FailedOpen = FailedOpen{At: r.Clock.Now(), Calls: calls} })
	m.lastRead = metrics.At
}

// countCalls returns each API server's count, by how many those have grown, and whether
// a server that was known is gone.
func countCalls(known map[int64]int64, metrics *apiservers.Metrics) (calls map[int64]int64, added int64, gone bool) {
	calls, unseen := map[int64]int64{}, maps.Clone(known)
	for _, r := range metrics.Readings {
		server := serverOf(r, metrics.Readings, known)
		before := max(known[server], calls[server]) // two routes can lead to one server
		calls[server], added = max(before, r.FailedOpen), added+max(0, r.FailedOpen-before)
		delete(unseen, server)
	}
	if metrics.Coverage.Complete() {
		return calls, added, len(unseen) > 0
	}
	for _, server := range slices.Backward(slices.Sorted(maps.Keys(unseen))) {
		if len(calls) < maxServers {
			calls[server] = unseen[server]
		}
	}
	return calls, added, false
}

// serverOf returns an API server's key among the known counts. Linux reckons a start time
// from the time of boot, which moves by whole seconds when the host's clock is stepped.
// A restart can fall on a whole second too, so only a count that has lasted shows the same process.
func serverOf(r apiservers.Reading, all []apiservers.Reading, known map[int64]int64) int64 {
	own := r.Started.UnixMilli()
	if _, ok := known[own]; ok || r.FailedOpen == 0 {
		return own
	}
	for server, count := range known {
		shift := r.Started.Sub(time.UnixMilli(server)).Abs()
		another := slices.ContainsFunc(all, func(o apiservers.Reading) bool { return o.Started.UnixMilli() == server })
		if !another && shift%time.Second == 0 && shift <= maxClockStep && count <= r.FailedOpen {
			return server
		}
	}
	return own
}
