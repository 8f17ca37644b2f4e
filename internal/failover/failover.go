// Package failover counts in a shared store while it answers, and in this
// process's memory while it does not.
package failover

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/limiter"
)

const (
	// timeout leaves room to count in memory and still decide within 250 ms.
	timeout       = 200 * time.Millisecond
	checkInterval = 500 * time.Millisecond
)

// Shared is a store that can fail.
type Shared interface {
	limiter.Store
	Connect() error
	Close()
}

// A Store is a limiter.Store that never fails for the shared store's sake.
type Store struct {
	shared Shared
	local  limiter.Store
	log    logr.Logger

	state  atomic.Int32
	errors atomic.Int64
}

const (
	untried = iota
	up
	down
)

// New returns a store that counts locally until Start has connected it.
func New(shared Shared, local limiter.Store, log logr.Logger) *Store {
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
		err := s.ask(ctx, checks, cost)
		if err == nil {
			return limiter.Combine(checks), nil
		}
		s.fail(err)
	}
	return s.local.Take(ctx, checks, cost)
}

// ask keeps to the timeout even where the client does not: it ignores the
// context while it waits for another caller's dial, or for room in its queue.
func (s *Store) ask(ctx context.Context, checks []limiter.Check, cost int) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	theirs, done := slices.Clone(checks), make(chan error, 1)
	go func() {
		_, err := s.shared.Take(ctx, theirs, cost)
		done <- err
	}()
	select {
	case err := <-done:
		copy(checks, theirs)
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) fail(err error) {
	s.errors.Add(1)
	if s.state.Swap(down) != down {
		s.log.Error(err, "The shared store is unavailable; counting in this replica's memory")
	}
}

// Start watches the shared store until ctx ends, and then closes it.
func (s *Store) Start(ctx context.Context) error {
	defer s.shared.Close()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := s.check(context.WithoutCancel(ctx)); err != nil {
			s.fail(err)
		} else if s.state.Swap(up) != up {
			s.log.Info("Counting in the shared store")
		}
	}, checkInterval)
	return nil
}

// check makes a real charge, since a server that is read-only or out of memory
// still answers a ping.
func (s *Store) check(ctx context.Context) error {
	if s.state.Load() != up {
		if err := s.shared.Connect(); err != nil {
			return err
		}
	}
	return s.ask(ctx, []limiter.Check{{Group: "health", Limit: limiter.Limit{Requests: 1_000_000, Period: time.Second}}}, 1)
}
