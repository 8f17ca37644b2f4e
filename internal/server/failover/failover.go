// Package failover counts in a shared store while it answers, and in this
// process's memory while it does not.
package failover

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/limiter"
)

const (
	// Timeout is for the shared store. It leaves room to count in memory and
	// still decide within 250 ms.
	Timeout       = 200 * time.Millisecond
	checkInterval = 500 * time.Millisecond
)

// Shared is a store that can fail, and does so within Timeout.
type Shared interface {
	limiter.Store
	Connect() error
	Close()
}

// A Store is a limiter.Store that never fails for the shared store's sake.
type Store struct {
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

// New returns a store that counts locally until Run has connected it.
func New(shared Shared, local *limiter.Memory, log logr.Logger) *Store {
	return &Store{shared: shared, local: local, log: log}
}

// Tried reports whether the first attempt to connect has ended, either way. A
// replica that served sooner would hand out fresh budgets at every restart.
func (s *Store) Tried() bool { return s.state.Load() != untried }

// Down reports whether the shared store is known to be unavailable.
func (s *Store) Down() bool { return s.state.Load() == down }

// Errors returns how many calls to the shared store have failed.
func (s *Store) Errors() int64 { return s.errors.Load() }

// Take implements limiter.Store. Once a fault is known, it costs no time.
func (s *Store) Take(ctx context.Context, checks []limiter.Check, cost int) (limiter.Verdict, error) {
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

func (s *Store) fail(err error) {
	s.errors.Add(1)
	if s.state.Swap(down) != down {
		s.log.Error(err, "The shared store is unavailable; counting in this replica's memory")
	}
}

// Run watches the shared store until ctx ends, and then closes it.
func (s *Store) Run(ctx context.Context) {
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
func (s *Store) check(ctx context.Context) error {
	if s.state.Load() != up {
		if err := s.shared.Connect(); err != nil {
			return err
		}
	}
	_, err := s.shared.Take(ctx, []limiter.Check{{Group: "health", Limit: limiter.Limit{Requests: 1_000_000, Period: time.Second}}}, 1)
	return err
}
