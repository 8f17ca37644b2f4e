package pacing

import (
	"cmp"
	"hash/maphash"
	"sync"
	"time"

	"sluice.dev/sluice/internal/policy"
)

const (
	// maxSchedules bounds the budgets that are followed. Two budgets whose hashes
	// collide replace each other's schedule, and their clients then get the exact wait.
	maxSchedules = 4096

	// A client is put off by at most the longer of these, so a flood that ignores
	// Retry-After cannot push a polite client's wait out any further.
	maxSpread      = 10 * time.Second
	maxSpreadTurns = 10
)

// A retrySpreader spreads the clients that one budget has refused over its coming
// turns. If all got the same wait, they would come back together, a few would pass,
// and the rest would soon have used up client-go's ten retries.
type retrySpreader struct {
	mu        sync.Mutex
	seed      maphash.Seed
	schedules []retrySchedule
}

// A retrySchedule says when the clients that one budget has refused will come back.
type retrySchedule struct {
	budget      uint64
	lastRequest uint64    // a hash of the request that was given lastTurn
	lastTurn    time.Time // the latest turn that a client was given
	allBack     time.Time // when every refused client is due back
}

// retryAfter returns the wait to tell a refused client, in whole seconds up to longest.
func (s *retrySpreader) retryAfter(w *policy.Write, refusal Refusal, now time.Time, longest time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.schedules == nil {
		s.seed, s.schedules = maphash.MakeSeed(), make([]retrySchedule, maxSchedules)
	}
	budget := maphash.Comparable(s.seed, [...]string{refusal.Policy.BucketGroup, refusal.Key})
	request := maphash.Comparable(s.seed, [...]string{w.User, w.Resource.Name, w.Namespace, w.Name})
	schedule := &s.schedules[budget%maxSchedules]
	if schedule.budget != budget || !now.Before(schedule.allBack) {
		*schedule = retrySchedule{budget: budget}
	}

	// Clients come back on whole seconds, and no more than a burst of them can pass at once.
	limit := &refusal.Limit
	burst := cmp.Or(limit.Burst, limit.Requests)
	spacing := max(limit.Period/time.Duration(limit.Requests), time.Second/time.Duration(burst))
	spacing *= time.Duration(min(refusal.Cost, burst))
	turn := schedule.lastTurn
	if request != schedule.lastRequest {
		turn = turn.Add(spacing)
	}
	wait := max(refusal.Wait, turn.Sub(now))
	longest = min(longest, refusal.Wait+max(maxSpread, maxSpreadTurns*spacing))
	if wait > longest {
		wait = longest // this client gets a turn when it comes back
	} else {
		schedule.lastRequest, schedule.lastTurn = request, now.Add(wait)
	}

	wait = WholeSeconds(wait)
	if back := now.Add(wait); back.After(schedule.allBack) {
		schedule.allBack = back
	}
	return wait
}
