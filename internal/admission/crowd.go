package admission

import (
	"cmp"
	"hash/maphash"
	"sync"
	"time"

	"sluice.dev/sluice/internal/policy"
)

const (
	// crowdSlots bounds the budgets that are followed. Two that meet in one slot
	// replace each other, and their clients get the exact wait.
	crowdSlots = 4096

	// A client is put off by at most the longer of these, so a flood that ignores
	// Retry-After cannot push a polite client's wait out any further.
	maxSpread      = 10 * time.Second
	maxSpreadTurns = 10
)

// crowds spreads the clients that one budget has refused over its coming turns.
// If all got the same wait, they would come back together, a few would pass, and
// the rest would soon have used up client-go's ten retries.
type crowds struct {
	mu    sync.Mutex
	seed  maphash.Seed
	slots []crowd
}

type crowd struct {
	budget    uint64
	lastAsker uint64    // who was given lastTurn
	lastTurn  time.Time // the latest turn that a client was sent to
	allBack   time.Time // when every client that was sent away is due back
}

// retryAfter returns the wait to tell a refused client, in whole seconds up to most.
func (c *crowds) retryAfter(w *policy.Write, refusal *Charge, now time.Time, most time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots == nil {
		c.seed, c.slots = maphash.MakeSeed(), make([]crowd, crowdSlots)
	}
	budget := maphash.Comparable(c.seed, [...]string{refusal.Policy.BucketGroup, refusal.Key})
	asker := maphash.Comparable(c.seed, [...]string{w.User, w.Resource.Name, w.Namespace, w.Name})
	waiting := &c.slots[budget%crowdSlots]
	if waiting.budget != budget || !now.Before(waiting.allBack) {
		*waiting = crowd{budget: budget}
	}

	// Clients come back on whole seconds, and no more than a burst of them can pass at once.
	limit := &refusal.Limit
	spacing := max(limit.Period/time.Duration(limit.Requests), time.Second/time.Duration(cmp.Or(limit.Burst, limit.Requests)))
	spacing *= time.Duration(min(refusal.Cost, cmp.Or(limit.Burst, limit.Requests)))
	turn := waiting.lastTurn
	if asker != waiting.lastAsker {
		turn = turn.Add(spacing)
	}
	wait := max(refusal.Verdict.Wait, turn.Sub(now))
	if most = min(most, refusal.Verdict.Wait+max(maxSpread, maxSpreadTurns*spacing)); wait > most {
		wait = most // this client gets a turn when it comes back
	} else {
		waiting.lastAsker, waiting.lastTurn = asker, now.Add(wait)
	}

	wait = wholeSeconds(wait)
	if back := now.Add(wait); back.After(waiting.allBack) {
		waiting.allBack = back
	}
	return wait
}
