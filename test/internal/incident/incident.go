// Package incident replays the accidents that the starting policies are for, and the
// ordinary work that they must let pass. The drill and the end-to-end specs share them.
package incident

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/test/internal/cluster"
)

// An Incident is one kind of write, repeated.
type Incident struct {
	Name string

	// Policy names the starting policy that holds the incident. It is empty for the storage guard, and for ordinary work.
	Policy string

	prepare func(context.Context, *scene) (attempt, error)
}

// An attempt makes the write of a number, and never retries it.
type attempt func(ctx context.Context, number int) error

// Bounds say how hard an incident is replayed. It ends at whichever of Attempts,
// Time, Refusals and Stalled comes first. The last two may be zero, for no such bound.
type Bounds struct {
	Clients, Attempts, Refusals int
	Time                        time.Duration
	// Stalled is for how long no write has passed.
	Stalled time.Duration
}

// A Result says what became of the attempts of an incident.
type Result struct {
	// Refused counts Sluice's refusals, and Failed every other error.
	Passed, Refused, Failed int

	// Refusal and Failure are the last error of each kind.
	Refusal, Failure error

	Took time.Duration
}

// Replay sets the incident up in a namespace of its own, and then lets it run.
func (i Incident) Replay(ctx context.Context, c *cluster.Cluster, bounds Bounds) (Result, error) {
	s, err := newScene(ctx, c, bounds.Attempts)
	if err != nil {
		return Result{}, err
	}
	write, err := i.prepare(ctx, s)
	if err != nil {
		return Result{}, fmt.Errorf("preparing %q: %w", i.Name, err)
	}
	return Repeat(ctx, bounds, write), ctx.Err()
}

// Repeat makes a write from several clients at once, until a bound is reached or
// the context ends.
func Repeat(ctx context.Context, bounds Bounds, write func(ctx context.Context, number int) error) (result Result) {
	var (
		mu      sync.Mutex
		next    atomic.Int64
		clients sync.WaitGroup
	)
	lastPassed := time.Now()
	// record reports whether the client should go on.
	record := func(err error) bool {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err == nil:
			result.Passed, lastPassed = result.Passed+1, time.Now()
		case ctx.Err() != nil:
			return false
		case apierrors.IsTooManyRequests(err) && strings.Contains(err.Error(), "sluice.dev"):
			result.Refused, result.Refusal = result.Refused+1, err
		default:
			result.Failed, result.Failure = result.Failed+1, err
		}
		return (bounds.Refusals == 0 || result.Refused < bounds.Refusals) && (bounds.Stalled == 0 || time.Since(lastPassed) < bounds.Stalled)
	}

	began := time.Now()
	for range bounds.Clients {
		clients.Go(func() {
			for time.Since(began) < bounds.Time {
				number := int(next.Add(1)) - 1
				if number >= bounds.Attempts || !record(write(ctx, number)) {
					return
				}
			}
		})
	}
	clients.Wait()
	result.Took = time.Since(began)
	return result
}
