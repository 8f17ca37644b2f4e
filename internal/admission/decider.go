// Package admission decides on a write, in five steps:
//
//  1. exempt: is it a write that is never limited?
//  2. match: which policies apply, and which budget of each?
//  3. cost: what does it cost each of those budgets?
//  4. charge: can they all pay? If so, they do.
//  5. pace: how long is the client held, or told to wait?
//
// An Assessor takes the first three steps, which need no counts and change
// nothing. The webhook, explain and simulate all use it. A Decider adds the last two,
// and leaves the fifth to the package pacing.
//
// Locking: the first three steps read only immutable values. The lockouts, the local
// receipts and the ongoing refusals each have a mutex, which is never held together with
// another or during a call to the store. Beyond that, the tries of one attempt are
// decided one at a time on each replica.
package admission

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/pacing"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/limiter"
)

// A Decider decides on writes. It is safe for concurrent use once its fields
// are set, and must not be copied.
type Decider struct {
	Assessor

	Store limiter.Store
	// StoreIsShared says that other replicas count in Store too.
	StoreIsShared bool

	Clock clock.PassiveClock

	// MaxDelay is the longest that a request is held, and MaxRetryAfter the
	// longest that a client is told to wait, unless a policy has its own.
	MaxDelay, MaxRetryAfter time.Duration

	// Lockouts has the budgets that are locked out.
	Lockouts lockout.Tracker
	// Guard decides for the snapshot's storage guard, beside the fourth step.
	Guard storageguard.Guard

	receipts localReceipts
	refusals ongoingRefusals
	pacing   pacing.State
}

// A Decision is what to do with a write. The zero value admits it, uncounted.
type Decision struct {
	// Charges are those that were put to the store, with its verdicts.
	Charges []Charge

	// Refusal is the enforced charge with the longest wait, if the write is refused.
	Refusal *Charge

	// RetryAfter, in whole seconds, is set if the client should wait and retry by itself.
	RetryAfter time.Duration

	// Hold is how long to keep an admitted write waiting.
	Hold time.Duration
	// Forecast is set for a dry run, if the real write would be refused.
	Forecast *Charge
	// Failures are the Assessment's.
	Failures []Failure
}

// Decide takes a write through all five steps. It sets w.At, and never sleeps.
func (d *Decider) Decide(ctx context.Context, policies *policy.Snapshot, w *policy.Write) (Decision, error) {
	// 1. Exempt, 2. match and 3. cost.
	w.At = d.Clock.Now()
	if w.DryRun {
		return d.forecast(ctx, policies, w), nil
	}
	if refusal := d.keepLockout(policies, w); refusal != nil {
		return Decision{Refusal: refusal}, nil
	}
	assessment := d.Assess(policies, w)
	if effect, guarded := effectOf(policies.Guard(), d.Exemptions(), w, assessment.Exemption); guarded {
		return d.settleGuarded(ctx, policies.Guard(), w, effect, &assessment)
	}
	return d.Settle(ctx, w, &assessment)
}

func (d *Decider) pacer() *pacing.Pacer {
	return &pacing.Pacer{State: &d.pacing, Store: d.Store, Clock: d.Clock, MaxDelay: d.MaxDelay, MaxRetryAfter: d.MaxRetryAfter}
}

// Settle takes a write that has been assessed through the last two steps.
func (d *Decider) Settle(ctx context.Context, w *policy.Write, assessment *Assessment) (decision Decision, err error) {
	charges := assessment.Charges
	if len(charges) == 0 {
		return Decision{Failures: assessment.Failures}, nil
	}

	// 4. Charge. A request that cannot be held must not pay for a later turn, so its
	// hold is reserved first.
	pacer := d.pacer()
	var reserved pacing.Reservation
	if holders := assessment.holders(); len(holders) > 0 {
		reserved = pacer.ReserveHold(ctx, w, holders)
		defer func() { pacer.ConfirmHold(ctx, reserved, decision.Hold) }() // even after a panic
	}
	decision, err = d.charge(ctx, w, charges, reserved.MaxHold)
	decision.Failures = assessment.Failures

	// 5. Pace.
	if c := decision.Refusal; c != nil {
		decision.RetryAfter = pacer.RetryAfter(ctx, w, pacing.Refusal{Match: &c.Match, Cost: c.Cost, Wait: c.Verdict.Wait})
	}
	return decision, err
}

// holders returns the policies that may hold the write. A protected write is never held.
func (a *Assessment) holders() (policies []*policy.Policy) {
	if a.Exemption != "" {
		return nil
	}
	for i := range a.Charges {
		if c := &a.Charges[i]; c.Limit.Algorithm == limiter.LeakyBucket && c.Policy.Enforces() {
			policies = append(policies, c.Policy)
		}
	}
	return policies
}
