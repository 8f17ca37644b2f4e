package valkey

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"sluice.dev/sluice/limiter"
)

// maxRefusals bounds what is remembered. Forgetting only costs a round trip.
const maxRefusals = 20_000

// The server's clock may be behind ours. So a refusal from less than resetSlack
// after a reset may be from before it, and is not remembered.
const resetSlack = time.Minute

// refusals remembers each refusal until its wait is over. Others can only take
// from a bucket meanwhile, so the server would refuse again.
type refusals struct {
	mu    sync.Mutex
	known map[refusalKey]refusal
}

// A refusalKey has MaxDelay in it, because a caller may vary that from one request to
// the next. Each value then keeps its own refusal.
type refusalKey struct {
	bucket   bucketID
	maxDelay time.Duration
}

type refusal struct {
	limit limiter.Limit
	cost  int
	reset time.Time
	at    time.Time
	wait  time.Duration
}

func (r refusal) remaining(now time.Time) time.Duration {
	if r.wait == limiter.Never {
		return limiter.Never
	}
	return max(0, r.wait-now.Sub(r.at))
}

// recall sets the verdicts that it knows, and reports whether they settle the
// request: it is refused, or no check is left to charge. Only the server knows a
// balance, so a request that asks for one is never settled here.
func (r *refusals) recall(ids []bucketID, checks []limiter.Check, cost int, now time.Time) (settled bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	refused, all, needsBalance := false, true, false
	for i := range checks {
		c := &checks[i]
		c.Verdict = limiter.Verdict{}
		key := refusalKey{ids[i], c.Limit.MaxDelay}
		if known, ok := r.known[key]; ok {
			if known.limit == c.Limit && known.cost == cmp.Or(c.Cost, cost) && known.reset.Equal(c.ResetAt) { // so an edit takes effect at once
				c.Verdict.Wait = known.remaining(now)
			}
			if c.Verdict.Admitted() {
				delete(r.known, key)
			}
		}
		refused = refused || !c.Verdict.Admitted() && !c.Shadow
		all = all && !c.Verdict.Admitted()
		needsBalance = needsBalance || c.Balance != nil
	}
	return (refused || all) && !needsBalance
}

// remember keeps the refusals among verdicts that were asked for at a time.
// Counting from the asking, not the answer, it never outlasts the server's wait.
func (r *refusals) remember(ids []bucketID, checks []limiter.Check, cost int, asked time.Time) {
	for i := range checks {
		if c := &checks[i]; !c.Verdict.Admitted() && c.Balance == nil && asked.Sub(c.ResetAt) > resetSlack {
			r.add(refusalKey{ids[i], c.Limit.MaxDelay}, refusal{limit: c.Limit, cost: cmp.Or(c.Cost, cost), reset: c.ResetAt, at: asked, wait: c.Verdict.Wait})
		}
	}
}

func (r *refusals) add(key refusalKey, added refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		r.known = map[refusalKey]refusal{}
	}
	if len(r.known) >= maxRefusals {
		maps.DeleteFunc(r.known, func(_ refusalKey, known refusal) bool {
			return known.remaining(added.at) == 0 || len(r.known) > maxRefusals/2
		})
	}
	r.known[key] = added
}
