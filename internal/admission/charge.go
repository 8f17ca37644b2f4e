package admission

import (
	"context"
	"time"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// A Charge is what a write costs one budget.
type Charge struct {
	policy.Match
	Cost int

	// Verdict is the budget's own answer, whatever the policy's mode. Only a
	// Decision's charges have one.
	Verdict limiter.Verdict
	// LockedOut marks a budget under a lockout, whose Verdict then has the time left.
	// TooManyLockouts marks one that the policy would have shut, if it had not too many already.
	LockedOut, TooManyLockouts bool

	write *policy.Write // under a policy with a lockout
	paid  int           // by an earlier try of the same attempt, and so left out of Cost
}

// Throttled reports whether the write was over this limit.
func (c *Charge) Throttled() bool { return !c.Verdict.Admitted() }

// charge has every budget pay, or none. A budget that has just paid for the
// same attempt does not pay again.
func (d *Decider) charge(ctx context.Context, w *policy.Write, charges []Charge, maxHold time.Duration) (Decision, error) {
	// An eviction that alternates its propagation policy can store a revision each time.
	if w.Eviction != nil && !w.Eviction.Propagates {
		return d.chargeEviction(ctx, w, charges, maxHold)
	}
	attempt, repeatable := attemptOf(w)
	if !repeatable {
		return d.take(ctx, w, charges, maxHold)
	}
	d.receipts.lock(attempt)
	defer d.receipts.unlock(attempt)

	charges, hold := d.receipts.unpaid(attempt, charges, d.Clock.Now(), maxHold)
	decision, err := d.take(ctx, w, charges, maxHold)
	if err == nil && decision.Refusal == nil {
		decision.Hold = max(decision.Hold, hold)
		d.receipts.issue(attempt, &decision, d.Clock.Now())
	}
	return decision, err
}

// take puts the charges to the store, in one call. A budget that is shut refuses
// without it, and one that the store refuses may then be shut.
func (d *Decider) take(ctx context.Context, w *policy.Write, charges []Charge, maxHold time.Duration) (Decision, error) {
	decision := Decision{Charges: charges}
	checks := make([]limiter.Check, 0, len(charges))
	for i := range charges {
		if c := &charges[i]; !d.isShut(c, w) {
			checks = append(checks, d.checkOf(c, maxHold))
		}
	}
	if decision.Refusal = refusalAmong(charges); decision.Refusal != nil {
		d.addRefill(ctx, decision.Refusal, w)
		return decision, nil
	}

	verdict, err := d.Store.Take(ctx, checks, 1)
	if err != nil {
		return Decision{}, err
	}
	for i := range charges {
		if c := &charges[i]; !c.LockedOut {
			c.Verdict, checks = checks[0].Verdict, checks[1:]
			d.shutIfOver(c, w, maxHold)
		}
	}
	decision.Refusal, decision.Hold = refusalAmong(charges), verdict.Delay
	return decision, nil
}

func (d *Decider) checkOf(c *Charge, maxHold time.Duration) limiter.Check {
	check := limiter.Check{
		Group: c.Policy.BucketGroup, Tenant: c.Policy.Namespace, Key: c.Key, Limit: c.Limit, Cost: c.Cost, ResetAt: c.ResetAt, Shadow: !c.Policy.Enforces(),
	}
	if check.Limit.MaxDelay = maxHold; check.Shadow {
		check.Limit.MaxDelay = d.MaxDelay
	}
	return check
}

func (d *Decider) isShut(c *Charge, w *policy.Write) bool {
	if c.Policy.Lockout > 0 {
		c.Verdict.Wait = d.Lockouts.Check(&c.Match, w)
		c.LockedOut, c.write = c.Throttled(), w
	}
	return c.LockedOut
}

// shutIfOver leaves a budget open for a write that could never pass, and for one that
// a LeakyBucket refused only because it could not be held.
func (d *Decider) shutIfOver(c *Charge, w *policy.Write, maxHold time.Duration) {
	wait := c.Verdict.Wait
	unheld := c.Limit.Algorithm == limiter.LeakyBucket && c.Policy.Enforces() && wait <= d.MaxDelay-maxHold
	if c.Policy.Lockout > 0 && c.Throttled() && wait != limiter.Never && !unheld {
		left := d.Lockouts.Begin(&c.Match, w)
		c.LockedOut, c.TooManyLockouts, c.Verdict.Wait = left > 0, left == 0, max(wait, left)
	}
}

// addRefill lengthens the wait for a timed lockout if its budget will still be spent
// when it ends. A client that came back then would shut it again.
func (d *Decider) addRefill(ctx context.Context, shut *Charge, w *policy.Write) {
	if shut.Verdict.Wait == limiter.Never {
		return
	}
	peeked := []Charge{*shut}
	if _, err := d.Peek(ctx, peeked, w.At); err == nil {
		shut.Verdict.Wait = max(shut.Verdict.Wait, peeked[0].Verdict.Wait)
	}
}

// refusalAmong returns the enforced charge with the longest wait, or nil if none is throttled.
func refusalAmong(charges []Charge) (refusal *Charge) {
	for i := range charges {
		if c := &charges[i]; c.Policy.Enforces() && c.Throttled() && (refusal == nil || c.Verdict.Wait > refusal.Verdict.Wait) {
			refusal = c
		}
	}
	return refusal
}
