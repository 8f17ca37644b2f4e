package failover

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/limiter/valkey"
)

const (
	monitorInterval = time.Second
	inspectInterval = 5 * time.Second
)

// A Monitor tells the journal when the shared store is down, or has lost counts.
type Monitor struct {
	Store   *Store
	Inspect func(context.Context) (valkey.Inspection, error)
	Journal *faults.Journal
	Clock   clock.PassiveClock

	mayEvict atomic.Bool

	outage      faults.Lasting
	errors      int64 // the store's, at the last step
	last        valkey.Inspection
	lastAttempt time.Time
}

// MayEvict reports whether the store is known to have a policy that evicts keys.
func (m *Monitor) MayEvict() bool { return m.mayEvict.Load() }

// Start monitors until ctx ends.
func (m *Monitor) Start(ctx context.Context) error {
	m.outage = faults.Lasting{Journal: m.Journal, Reason: v1alpha1.ReasonStoreUnavailable}
	wait.UntilWithContext(ctx, m.step, monitorInterval)
	return nil
}

func (m *Monitor) step(ctx context.Context) {
	// An outage can begin and end between two steps.
	before := m.errors
	if m.errors = m.Store.Errors(); m.errors > before || m.Store.Down() {
		m.outage.Set(ctx, "The shared store was unavailable, so each replica counted in its own memory, "+
			"and together they may have admitted more than the limit. Sluice's log has the cause.")
		m.lastAttempt = time.Time{}
		return
	}

	// The loss comes first, so that no status shows the outage as over and nothing as lost.
	if m.Store.Tried() && m.Clock.Since(m.lastAttempt) >= inspectInterval {
		m.lastAttempt = m.Clock.Now()
		if inspection, err := m.Inspect(ctx); err == nil {
			m.noteLosses(ctx, inspection)
			m.notePolicy(inspection.EvictionPolicy)
			m.last = inspection
		}
	}
	m.outage.Set(ctx, "")
}

func (m *Monitor) noteLosses(ctx context.Context, now valkey.Inspection) {
	if now.Epoch != m.last.Epoch {
		m.Journal.UseCounts(ctx, now.Epoch,
			"The shared store was flushed, came back empty or is a new one, so every budget was refilled.")
	}
	if now.Server == m.last.Server && now.EvictedKeys > m.last.EvictedKeys {
		m.Journal.Report(ctx, faults.Fault{Reason: v1alpha1.ReasonCountsLost, Cause: "evicted", Message: fmt.Sprintf(
			"The shared store evicted keys under its maxmemory-policy %s, which may have refilled budgets.", now.EvictionPolicy)})
	}
}

func (m *Monitor) notePolicy(policy string) {
	m.mayEvict.Store(policy != "" && policy != "noeviction")
	switch {
	case m.MayEvict():
		m.Journal.Lack(faults.FeatureSafeStore, fmt.Sprintf(
			"The shared store's maxmemory-policy is %s, so it refills budgets when it is short of memory. Set it to noeviction.", display.Name(policy)))
	case policy == "":
		m.Journal.Lack(faults.FeatureSafeStore, "The shared store does not let Sluice run INFO, so Sluice cannot tell whether it evicts keys.")
	default:
		m.Journal.Have(faults.FeatureSafeStore)
	}
}
