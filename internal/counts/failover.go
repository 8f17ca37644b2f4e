package counts

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/limiter"
)

const (
	// SharedTimeout is for the shared store. It leaves room to count in memory and
	// still decide within 250 ms.
	SharedTimeout = 200 * time.Millisecond
	checkInterval = 500 * time.Millisecond
)

// Shared is a store that can fail, and does so within SharedTimeout.
type Shared interface {
	limiter.Store
	Connect() error
	Close()
}

// A Failover counts in a shared store while that answers, and in memory while it does not.
type Failover struct {
	shared Shared
	local  *limiter.Memory
	log    logr.Logger

	state  atomic.Int32
	errors atomic.Int64
}

const (
	untried = iota
	up
	down
)

// NewFailover returns a store that counts locally until Run has connected it.
func NewFailover(shared Shared, local *limiter.Memory, log logr.Logger) *Failover {
	return &Failover{shared: shared, local: local, log: log}
}

// Tried reports whether the first attempt to connect has ended, either way. A
// replica that served sooner would hand out fresh budgets at every restart.
func (s *Failover) Tried() bool { return s.state.Load() != untried }

// Down reports whether the shared store is known to be unavailable.
func (s *Failover) Down() bool { return s.state.Load() == down }

// Errors returns how many calls to the shared store have failed.
func (s *Failover) Errors() int64 { return s.errors.Load() }

// Take implements limiter.Store. Once a fault is known, it costs no time.
func (s *Failover) Take(ctx context.Context, checks []limiter.Check, cost int) (limiter.Verdict, error) {
	if err := limiter.Validate(checks, cost); err != nil {
		return limiter.Verdict{}, err
	}
	if s.state.Load() == up {
		verdict, err := s.shared.Take(ctx, checks, cost)
		if err == nil {
			// If the store stalls, a client that it has refused gets no fresh budget here.
			for i := range checks {
				s.local.Adopt(&checks[i], cost)
			}
			return verdict, nil
		}
		s.fail(err)
	}
	return s.local.Take(ctx, checks, cost)
}

func (s *Failover) fail(err error) {
	s.errors.Add(1)
	if s.state.Swap(down) != down {
		s.log.Error(err, "The shared store is unavailable; counting in this replica's memory")
	}
}

// Run watches the shared store until ctx ends, and then closes it.
func (s *Failover) Run(ctx context.Context) {
	defer s.shared.Close()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := s.check(context.WithoutCancel(ctx)); err != nil {
			s.fail(err)
		} else if s.state.Swap(up) != up {
			s.log.Info("Counting in the shared store")
		}
	}, checkInterval)
}

// check makes a real charge, since a server that is read-only or out of memory
// still answers a ping.
func (s *Failover) check(ctx context.Context) error {
	if s.state.Load() != up {
		if err := s.shared.Connect(); err != nil {
			return err
		}
	}
	_, err := s.shared.Take(ctx, []limiter.Check{{Group: "health", Limit: limiter.Limit{Requests: 1_000_000, Period: time.Second}}}, 1)
	return err
}
