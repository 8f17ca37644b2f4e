package admission

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// maxOperatorHold leaves a shared controller that is not Kubernetes' own part of its operatorStretch.
const maxOperatorHold = time.Second

// reserveSeat returns a seat and the longest that the write may be held on it. The
// seat is nil if no enforced LeakyBucket applies, or the write has nowhere to wait.
// A protected write is never held.
func (d *Decider) reserveSeat(ctx context.Context, w *policy.Write, a *Assessment) (_ *seat, maxHold time.Duration) {
	holds := func(c Charge) bool { return c.Limit.Algorithm == limiter.LeakyBucket && c.Policy.Enforces() }
	if a.Exemption != "" || !slices.ContainsFunc(a.Charges, holds) {
		return nil, 0
	}
	party := waiterOf(w)
	reserved := d.waiting.reserve(party, d.Clock.Now())
	if reserved == nil {
		return nil, 0
	}
	if maxHold = d.MaxDelay; party.controller == "" {
		return reserved, maxHold
	}
	if !policy.IsWorkloadController(party.controller) {
		maxHold = min(maxHold, maxOperatorHold)
	}
	if r, err := readRota(ctx, d.Store, party); err != nil || !r.allows(maxHold) {
		d.waiting.occupy(reserved, d.Clock.Now(), 0)
		return nil, 0
	}
	return reserved, maxHold
}

// pace books the hold of an admitted write, and decides when a refused client is told to retry.
func (d *Decider) pace(ctx context.Context, w *policy.Write, reserved *seat, decision *Decision) {
	if reserved != nil && reserved.controller != "" && decision.Hold > 0 {
		bookSleep(ctx, d.Store, reserved.waiter, decision.Hold) // it has paid for its turn, so it is held either way
	}
	if decision.Refusal != nil {
		decision.RetryAfter = d.retryAfter(ctx, w, decision.Refusal)
	}
}

// retryAfter returns zero if the client should fail at once.
func (d *Decider) retryAfter(ctx context.Context, w *policy.Write, refusal *Charge) time.Duration {
	party, most := waiterOf(w), d.MaxRetryAfter
	if party.controller == "" {
		most = ptr.Deref(refusal.Policy.MaxRetryAfter, most)
	}
	// A delete does not name its client, and a tenant must not put a shared one to sleep for long.
	if w.Operation == v1alpha1.OperationDelete && refusal.Policy.Namespace != "" {
		most = min(most, d.MaxRetryAfter)
	}
	most = most.Truncate(time.Second)

	switch wait := refusal.Verdict.Wait; {
	case wait > most, refusal.Limit.Requests == 0:
		return 0
	case party.controller == "":
		return d.crowds.retryAfter(w, refusal, d.Clock.Now(), most)
	case bookSleep(ctx, d.Store, party, wholeSeconds(wait)):
		return wholeSeconds(wait)
	}
	return 0
}

func wholeSeconds(d time.Duration) time.Duration {
	return (d + time.Second - 1).Truncate(time.Second)
}
