package valkey

import (
	"maps"
	"sync"
	"time"

	"sluice.dev/sluice/limiter"
)

// maxRefusals bounds what is remembered. Forgetting only costs a round trip.
const maxRefusals = 20_000

// refusals remembers each refusal until its wait is over. Others can only take
// from a bucket meanwhile, so the server would refuse again.
type refusals struct {
	mu    sync.Mutex
	known map[bucketID]refusal
}

type refusal struct {
	limit limiter.Limit
	cost  int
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
// request: it is refused, or no check is left to charge.
func (r *refusals) recall(ids []bucketID, checks []limiter.Check, cost int, now time.Time) (settled bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	refused, all := false, true
	for i := range checks {
		c := &checks[i]
		c.Verdict = limiter.Verdict{}
		if known, ok := r.known[ids[i]]; ok {
			if known.limit == c.Limit && known.cost == cost { // so an edit takes effect at once
				c.Verdict.Wait = known.remaining(now)
			}
			if c.Verdict.Admitted() {
				delete(r.known, ids[i])
			}
		}
		refused = refused || !c.Verdict.Admitted() && !c.Shadow
		all = all && !c.Verdict.Admitted()
	}
	return refused || all
}

// remember keeps the refusals among verdicts that were asked for at a time.
// Counting from the asking, not the answer, it never outlasts the server's wait.
func (r *refusals) remember(ids []bucketID, checks []limiter.Check, cost int, asked time.Time) {
	for i := range checks {
		if c := &checks[i]; !c.Verdict.Admitted() {
			r.add(ids[i], refusal{limit: c.Limit, cost: cost, at: asked, wait: c.Verdict.Wait})
		}
	}
}

func (r *refusals) add(id bucketID, added refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		r.known = map[bucketID]refusal{}
	}
	if len(r.known) >= maxRefusals {
		maps.DeleteFunc(r.known, func(_ bucketID, known refusal) bool {
			return known.remaining(added.at) == 0 || len(r.known) > maxRefusals/2
		})
	}
	r.known[id] = added
}
