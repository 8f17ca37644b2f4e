// Package counts keeps the limiter's counts in a shared store, with memory to fall back
// on. A replica with no shared store has the package checkpoint instead. Both report to
// the replica's record whatever loses counts.
//
// A Failover is safe for concurrent use. Taking from it adds no lock to the limiter's own.
package counts

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/limiter"
	"sluice.dev/sluice/limiter/valkey"
)

const (
	// SharedTimeout is for the shared store. It leaves room to count in memory and
	// still decide within 250 ms.
	SharedTimeout = 200 * time.Millisecond
	checkInterval = 500 * time.Millisecond
)

// A Failover counts in a shared store while that answers, and in memory while it does not.
// It counts in memory until Run has connected it.
type Failover struct {
	Shared   *valkey.Store
	Local    *limiter.Memory
	Replicas *health.Replicas

	state    atomic.Int32
	errors   atomic.Int64
	mayEvict atomic.Bool

	// The rest belongs to Run.
	last      valkey.Inspection
	inspected time.Time
}

const (
	untried = iota
	up
	down
)

// Tried reports whether the first attempt to connect has ended, either way. A
// replica that served sooner would hand out fresh budgets at every restart.
func (s *Failover) Tried() bool { return s.state.Load() != untried }

// Down reports whether the shared store is known to be unavailable.
func (s *Failover) Down() bool { return s.state.Load() == down }

// Errors returns how many calls to the shared store have failed.
func (s *Failover) Errors() int64 { return s.errors.Load() }

// MayEvict reports whether the shared store is known to drop keys when it is short of memory.
func (s *Failover) MayEvict() bool { return s.mayEvict.Load() }

// Take implements limiter.Store. Once a fault is known, it costs no time.
func (s *Failover) Take(ctx context.Context, checks []limiter.Check, cost int) (limiter.Verdict, error) {
	if err := limiter.Validate(checks, cost); err != nil {
		return limiter.Verdict{}, err
	}
	if s.state.Load() == up {
		verdict, err := s.Shared.Take(ctx, checks, cost)
		if err == nil {
			// If the store stalls, a client that it has refused gets no fresh budget here.
			for i := range checks {
				s.Local.Adopt(&checks[i], cost)
			}
			return verdict, nil
		}
		s.fail(err)
	}
	return s.Local.Take(ctx, checks, cost)
}

func (s *Failover) fail(err error) {
	s.errors.Add(1)
	if s.state.Swap(down) != down {
		s.Replicas.Log.Error(err, "The shared store is unavailable; counting in this replica's memory")
		s.Replicas.Set(health.Fault{Cause: health.StoreUnavailable}, true)
	}
}

// Run watches the shared store until ctx ends, and then closes it.
func (s *Failover) Run(ctx context.Context) {
	defer s.Shared.Close()
	wait.Until(func() { s.step(context.WithoutCancel(ctx)) }, checkInterval, ctx.Done())
}

// step reports a loss first, so that no status shows an outage as over and nothing as lost.
func (s *Failover) step(ctx context.Context) {
	fault := health.Fault{Cause: health.StoreUnavailable}
	if err := s.check(ctx); err != nil {
		if s.fail(err); errors.Is(err, valkey.ErrTooOld) { // any other error may have an address, which tenants should not read
			fault.Detail = "The cause is that " + valkey.ErrTooOld.Error()
		}
	} else if s.state.Swap(up) != up {
		s.Replicas.Log.Info("Counting in the shared store")
		s.inspect(ctx)
	} else if s.Replicas.Clock.Since(s.inspected) >= s.Replicas.Intervals.StoreInspection {
		s.inspect(ctx)
	}
	s.Replicas.Set(fault, s.Down())
}

// check makes a real charge, since a server that is read-only or out of memory
// still answers a ping.
func (s *Failover) check(ctx context.Context) error {
	if s.state.Load() != up {
		if err := s.Shared.Connect(); err != nil {
			return err
		}
	}
	_, err := s.Shared.Take(ctx, []limiter.Check{{Group: "health", Limit: limiter.Limit{Requests: 1_000_000, Period: time.Second}}}, 1)
	return err
}

// inspect reports whether the shared store has lost counts, or may lose some.
func (s *Failover) inspect(ctx context.Context) {
	s.inspected = s.Replicas.Clock.Now()
	now, err := s.Shared.Inspect(ctx)
	if err != nil {
		return
	}
	if now.Epoch != s.last.Epoch && s.Replicas.UseCounts(now.Epoch) {
		s.Replicas.Report(health.Fault{Cause: health.StoreReplaced})
	}
	if now.Server == s.last.Server && now.EvictedKeys > s.last.EvictedKeys {
		s.Replicas.Report(health.Fault{Cause: health.StoreEvicted, Detail: now.EvictionPolicy})
	}
	safe := now.EvictionPolicy == "noeviction"
	s.Replicas.Set(health.Fault{Cause: health.StoreMayEvict, Detail: now.EvictionPolicy}, !safe)
	s.mayEvict.Store(!safe && now.EvictionPolicy != "")
	s.last = now
}
