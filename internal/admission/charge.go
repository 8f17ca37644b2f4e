package admission

import (
	"context"
	"slices"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/losses"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/limiter"
)

// A Charge is what a write costs one budget.
type Charge struct {
	policy.Match
	Cost int
	// Price is set under a policy in Losses.
	Price losses.Price

	// Verdict is the budget's own answer, whatever the policy's mode. Only a
	// Decision's charges have one.
	Verdict limiter.Verdict
	// LockedOut marks a budget under a lockout, whose Verdict then has the time left.
	// TooManyLockouts marks one that would be under a lockout, but the policy has too many already.
	LockedOut, TooManyLockouts bool
	// BeganLockout marks the write that went over the limit.
	BeganLockout bool

	storage *storageguard.Verdict // set for the storage guard, which has a charge only if it is throttled
	write   *policy.Write         // set for a charge that is throttled, for the message
	lockout string                // the name of the lockout that it is under
	deleted string                // what such a budget has paid for, if it counts deletes
	kept    *lockout.Lockout      // set for a write that would end its writer's lockout
	paid    int                   // what an earlier try of the same write has paid, which Cost leaves out
}

// Throttled reports whether the write was over this limit.
func (c *Charge) Throttled() bool { return !c.Verdict.Admitted() }

// isBan reports whether the limit is zero. No receipt lets a write past such a limit.
func (c *Charge) isBan() bool { return c.Limit.Requests == 0 }

// isAnswered reports whether the charge has its verdict without the store.
func (c *Charge) isAnswered() bool { return c.LockedOut || c.Price.Unknown }

// unknownPriceWait is about how long a replica takes to learn what the namespaces hold.
const unknownPriceWait = 5 * time.Second

// charge makes every budget pay, or none. A budget that has paid for an earlier try
// of the same write does not pay again.
func (d *Decider) charge(ctx context.Context, w *policy.Write, charges []Charge, maxHold time.Duration) (decision Decision, err error) {
	if w.Eviction != nil && !w.Eviction.Propagates { // one that alternates its propagation policy can store a revision each time
		return d.takeOnce(ctx, w, charges, maxHold)
	}
	attempt, repeatable := attemptOf(w)
	if !repeatable {
		return d.take(ctx, w, charges, maxHold)
	}
	d.receipts.lock(attempt)
	defer d.receipts.unlock(attempt)

	charges, hold := d.receipts.unpaid(attempt, charges, d.Clock.Now(), maxHold)
	if d.StoreIsShared || slices.ContainsFunc(charges, func(c Charge) bool { return c.Policy.InLosses() }) {
		decision, err = d.takeOnce(ctx, w, charges, maxHold)
	} else {
		decision, err = d.take(ctx, w, charges, maxHold)
	}
	if err == nil && decision.Refusal == nil {
		decision.Hold = max(decision.Hold, hold)
		d.receipts.issue(attempt, &decision, d.Clock.Now())
	}
	return decision, err
}

// take charges the budgets, and decides on the write.
func (d *Decider) take(ctx context.Context, w *policy.Write, charges []Charge, maxHold time.Duration) (Decision, error) {
	hold, err := d.weigh(ctx, w, charges, maxHold, nil)
	if err != nil {
		return Decision{}, err
	}
	return d.conclude(ctx, w, charges, maxHold, hold), nil
}

// weigh sets the verdict of each charge and claim, with one call to the store. If they
// all pass and the write is no dry run, the store has charged them. An enforced lockout
// refuses the write without that call.
func (d *Decider) weigh(ctx context.Context, w *policy.Write, charges []Charge, maxHold time.Duration, claims []limiter.Check) (hold time.Duration, err error) {
	checks := make([]limiter.Check, 0, len(charges)+len(claims))
	for i := range charges {
		c := &charges[i]
		c.Verdict = limiter.Verdict{}
		if !d.checkLockout(c, w) && c.Price.Unknown {
			c.Verdict.Wait = unknownPriceWait
		} else if !c.LockedOut {
			check := d.checkOf(c, maxHold)
			check.KeyTenant, check.DryRun = c.Budget.Tenant(w), w.DryRun
			checks = append(checks, check)
		}
	}
	if refusalAmong(charges) != nil {
		return 0, nil
	}

	checks = append(checks, claims...)
	verdict, err := d.Store.Take(ctx, checks, 1)
	if err != nil {
		return 0, err
	}
	for i := range charges {
		if c := &charges[i]; !c.isAnswered() {
			c.Verdict, checks = checks[0].Verdict, checks[1:]
		}
	}
	copy(claims, checks)
	return verdict.Delay, nil
}

// conclude turns charges that have been weighed into a decision, and begins the lockouts that they call for.
func (d *Decider) conclude(ctx context.Context, w *policy.Write, charges []Charge, maxHold, hold time.Duration) Decision {
	refusal := refusalAmong(charges)
	if refusal != nil && refusal.LockedOut {
		d.addRefill(ctx, refusal, w.At)
		return Decision{Charges: charges, Refusal: refusal}
	}
	// A write that could never pass says nothing about the pace of its writer.
	isHopeless := func(c Charge) bool {
		return c.Price.Unknown || c.Verdict.Wait == limiter.Never && !c.LockedOut && (c.Policy.Enforces() || c.Policy.InLosses() && refusal == nil)
	}
	mayLock := !slices.ContainsFunc(charges, isHopeless)
	for i := range charges {
		switch c := &charges[i]; {
		case c.LockedOut:
		case c.Throttled():
			if d.explainRefusal(c, w); mayLock {
				d.lockOutIfOver(c, maxHold)
			}
		case refusal == nil && w.Operation == v1alpha1.OperationDelete && (c.Policy.Lockout > 0 || c.Policy.InLosses()):
			d.Lockouts.Deletes.Add(&c.Match, w)
		}
	}
	return Decision{Charges: charges, Refusal: refusalAmong(charges), Hold: hold}
}

// explainRefusal gives a charge that the store has refused what its message needs.
func (d *Decider) explainRefusal(c *Charge, w *policy.Write) {
	if c.write = c.Policy.View(w); c.Policy.InLosses() {
		c.deleted = d.Lockouts.Deletes.Summary(&c.Match, w)
	}
}

func (d *Decider) checkOf(c *Charge, maxHold time.Duration) limiter.Check {
	check := limiter.Check{
		Group: c.Policy.BucketGroup, Tenant: c.Policy.Namespace, Key: c.Key, Limit: c.Limit, Cost: c.Cost, ResetAt: c.ResetAt, Shadow: !c.Policy.Enforces(),
	}
	check.Limit.MaxDelay = maxHold
	if check.Shadow {
		check.Limit.MaxDelay = d.MaxDelay
	}
	return check
}

// checkLockout reports whether the budget is locked out, and if so gives the charge the time that is left.
func (d *Decider) checkLockout(c *Charge, w *policy.Write) bool {
	if c.Policy.Lockout > 0 {
		c.setLockout(d.Lockouts.Check(&c.Match, w), w)
	}
	return c.LockedOut
}

// setLockout takes nil for none.
func (c *Charge) setLockout(l *lockout.Lockout, w *policy.Write) {
	if c.LockedOut = l != nil; c.LockedOut {
		c.Verdict.Wait = max(c.Verdict.Wait, l.Remaining(c.Policy, w.At), time.Microsecond)
		c.write, c.lockout, c.deleted = c.Policy.View(w), l.Name, l.DeletedSummary
	}
}

// lockOutIfOver begins a lockout for a charge that the store has refused. It begins none for a
// write that could never pass, or that a LeakyBucket refused only because it could not be held.
func (d *Decider) lockOutIfOver(c *Charge, maxHold time.Duration) {
	wait := c.Verdict.Wait
	unheld := c.Limit.Algorithm == limiter.LeakyBucket && c.Policy.Enforces() && wait <= d.MaxDelay-maxHold
	if c.Policy.Lockout > 0 && wait != limiter.Never && !unheld {
		var l *lockout.Lockout
		l, c.TooManyLockouts = d.Lockouts.Begin(&c.Match, c.write)
		c.setLockout(l, c.write)
		c.BeganLockout = c.LockedOut
	}
}

// addRefill lengthens the wait for a timed lockout if its budget will still be spent
// when it ends. A client that came back then would be locked out again.
func (d *Decider) addRefill(ctx context.Context, c *Charge, now time.Time) {
	if c.Verdict.Wait == limiter.Never {
		return
	}
	refilledAt := d.refusals.refilledAt(c, now)
	if refilledAt.IsZero() {
		check := d.checkOf(c, d.MaxDelay)
		check.DryRun = true
		verdict, err := d.Store.Take(ctx, []limiter.Check{check}, 1)
		if err != nil {
			return
		}
		if verdict.Wait == limiter.Never {
			c.Verdict.Wait = limiter.Never
			return
		}
		refilledAt = now.Add(verdict.Wait)
		d.refusals.noteRefill(c, refilledAt)
	}
	c.Verdict.Wait = max(c.Verdict.Wait, refilledAt.Sub(now))
}

// refusalAmong returns the enforced charge with the longest wait, or nil if none is throttled.
func refusalAmong(charges []Charge) (refusal *Charge) {
	for i := range charges {
		if c := &charges[i]; c.Policy.Enforces() && c.Throttled() && (refusal == nil || c.Verdict.Wait > refusal.Verdict.Wait ||
			c.Verdict.Wait == refusal.Verdict.Wait && c.LockedOut && !refusal.LockedOut) {
			refusal = c
		}
	}
	return refusal
}
