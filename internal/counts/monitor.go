package counts

import (
	"context"
	"sync/atomic"
	"time"

	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/limiter/valkey"
)

// A monitor reports when the shared store is down, or has lost counts.
type monitor struct {
	*Failover
	inspect  func(context.Context) (valkey.Inspection, error)
	replicas *health.Replicas

	mayEvict atomic.Bool

	// The rest belongs to step.
	lastErrors  int64
	last        valkey.Inspection
	lastAttempt time.Time
}

func (m *monitor) step(ctx context.Context) {
	// An outage can begin and end between two steps.
	before, clock := m.lastErrors, m.replicas.Clock
	m.lastErrors = m.Errors()
	down := m.lastErrors > before || m.Down()

	// The loss comes first, so that no status shows the outage as over and nothing as lost.
	if down {
		m.lastAttempt = time.Time{}
	} else if m.Tried() && clock.Since(m.lastAttempt) >= m.replicas.Intervals.StoreInspection {
		m.lastAttempt = clock.Now()
		if inspection, err := m.inspect(ctx); err == nil {
			m.compare(inspection)
		}
	}
	m.replicas.Set(health.Fault{Cause: health.StoreUnavailable}, down)
}

func (m *monitor) compare(now valkey.Inspection) {
	if now.Epoch != m.last.Epoch && m.replicas.UseCounts(now.Epoch) {
		m.replicas.Report(health.Fault{Cause: health.StoreReplaced})
	}
	if now.Server == m.last.Server && now.EvictedKeys > m.last.EvictedKeys {
		m.replicas.Report(health.Fault{Cause: health.StoreEvicted, Detail: now.EvictionPolicy})
	}
	safe := now.EvictionPolicy == "noeviction"
	m.replicas.Set(health.Fault{Cause: health.StoreMayEvict, Detail: now.EvictionPolicy}, !safe)
	m.mayEvict.Store(!safe && now.EvictionPolicy != "")
	m.last = now
}
