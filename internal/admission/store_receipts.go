package admission

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// maxClaims bounds the races for one receipt that a write can lose. After that it pays in full.
const maxClaims = 3

// A storeReceipt says, to every replica of a store, how much one budget has paid for a
// write that may be tried again. It is a FixedWindow bucket that lasts for its life.
//
// A write claims its receipts in the same call that charges its budgets. A store charges
// all checks or none, so of two tries that race, only one pays.
type storeReceipt struct {
	// subject names the write. It follows the budget's key in the key of the bucket.
	subject string
	life    time.Duration
	// passesLockout is set only if the receipt is for the further calls of one request.
	passesLockout bool
}

// receiptOf takes an eviction, or a write that has an attempt. Stores keep these
// receipts, so the form of each subject is fixed.
func (d *Decider) receiptOf(w *policy.Write, c *Charge) storeReceipt {
	switch {
	// A budget pays for one pod once in a period. A drain tries a pod every few seconds for as
	// long as a disruption budget blocks it, and that comes after admission. Another grace
	// period is another eviction, because each shorter one stores a revision.
	case w.Eviction != nil && !w.Eviction.Propagates:
		grace := ""
		if seconds := w.Eviction.GracePeriod; seconds != nil {
			grace = strconv.FormatInt(*seconds, 10)
		}
		return storeReceipt{subject: fmt.Sprintf(" evicts %q", []string{w.Namespace, w.Name, w.Eviction.UID, grace}), life: c.Limit.Period}

	// An object can be lost only once, however often another webhook refuses its delete.
	case c.Policy.InLosses():
		return storeReceipt{subject: " deletes " + w.OldObject.UID, life: c.Limit.Period}
	}

	// This lasts as long as a local receipt can, which includes the longest hold.
	a, _ := attemptOf(w)
	receipt := storeReceipt{fmt.Sprintf(" attempts %q", []string{string(a.operation), a.subresource, a.uid, a.resourceVersion}), receiptLife, true}
	if c.Limit.Algorithm == limiter.LeakyBucket {
		receipt.life += d.MaxDelay.Truncate(time.Millisecond)
	}
	return receipt
}

// mayBePaid reports whether a receipt could let a charge pass.
func (r storeReceipt) mayBePaid(c *Charge) bool {
	return !c.isBan() && !c.Price.Unknown && (r.passesLockout || !c.LockedOut || !c.Policy.Enforces())
}

// claims returns a check for each charge. It passes only if the receipt holds no more
// than the charge knows to be paid, and then records the charge's whole cost.
func (d *Decider) claims(w *policy.Write, charges []Charge) []limiter.Check {
	checks := make([]limiter.Check, len(charges))
	for i := range charges {
		c := &charges[i]
		receipt := d.receiptOf(w, c)
		checks[i] = limiter.Check{
			Group: c.Policy.BucketGroup, Tenant: c.Policy.Namespace, Key: c.Key + receipt.subject, KeyTenant: c.Budget.Tenant(w),
			Limit: limiter.Limit{Algorithm: limiter.FixedWindow, Requests: c.paid + c.Cost, Period: receipt.life}, Cost: c.Cost,
			Shadow: c.isBan() || c.Price.Unknown,
		}
	}
	return checks
}

// takeOnce is take for a write that may have been paid for already, on any replica.
func (d *Decider) takeOnce(ctx context.Context, w *policy.Write, charges []Charge, maxHold time.Duration) (Decision, error) {
	for try := 1; ; try++ {
		var claims []limiter.Check
		if try <= maxClaims {
			claims = d.claims(w, charges)
		}
		hold, err := d.weigh(ctx, w, charges, maxHold, claims)
		if err != nil {
			return Decision{}, err
		}

		// A lockout, or a refusal that the store remembers, answers before the claims are
		// weighed. So a refused write may have a receipt even if it has lost no claim.
		refusal, lostClaim := refusalAmong(charges), !limiter.Combine(claims).Admitted()
		if !lostClaim && (refusal == nil || !d.refusals.mayHavePaid(refusal, d.receiptOf(w, refusal), w.At, d.Clock.Now())) {
			return d.conclude(ctx, w, charges, maxHold, hold), nil
		}
		deducted, err := d.deductPaid(ctx, w, charges)
		if err != nil {
			return Decision{}, err
		}
		if !lostClaim && !deducted {
			d.refusals.noteUnpaid(refusal, d.receiptOf(w, refusal))
			return d.conclude(ctx, w, charges, maxHold, hold), nil
		}
		charges = slices.DeleteFunc(charges, func(c Charge) bool { return c.Cost == 0 })
	}
}

// deductPaid takes off each charge what its receipt holds, and reports whether that changed any.
func (d *Decider) deductPaid(ctx context.Context, w *policy.Write, charges []Charge) (deducted bool, err error) {
	checks, balances := d.claims(w, charges), make([]limiter.Balance, len(charges))
	for i := range checks {
		checks[i].DryRun, checks[i].Balance = true, &balances[i]
	}
	if _, err := d.Store.Take(ctx, checks, 1); err != nil {
		return false, err
	}
	for i := range charges {
		if c, unpaid := &charges[i], balances[i].Remaining; unpaid < c.Cost && d.receiptOf(w, c).mayBePaid(c) {
			c.paid += c.Cost - unpaid
			c.Cost, deducted = unpaid, true
		}
	}
	return deducted, nil
}
