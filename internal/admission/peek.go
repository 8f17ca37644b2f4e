package admission

import (
	"context"
	"slices"
	"time"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/limiter"
)

// Peek gives each charge the verdict that it would get at a time, and returns what
// its budget has left. It charges nothing and begins no lockout. It always asks the store.
func (d *Decider) Peek(ctx context.Context, charges []Charge, now time.Time) ([]limiter.Balance, error) {
	checks, balances := make([]limiter.Check, len(charges)), make([]limiter.Balance, len(charges))
	for i := range charges {
		d.checkLockout(&charges[i], &policy.Write{At: now})
		checks[i] = d.checkOf(&charges[i], d.MaxDelay)
		checks[i].DryRun, checks[i].Balance = true, &balances[i]
	}
	if _, err := d.Store.Take(ctx, checks, 1); err != nil {
		return nil, err
	}

	for i := range charges {
		c := &charges[i]
		if c.LockedOut {
			balances[i] = limiter.Balance{FullIn: max(balances[i].FullIn, c.Verdict.Wait)}
		}
		c.Verdict.Wait = max(c.Verdict.Wait, checks[i].Verdict.Wait)
	}
	return balances, nil
}

// forecast decides on a dry run, which always passes and costs nothing.
func (d *Decider) forecast(ctx context.Context, policies *policy.Snapshot, dry *policy.Write) Decision {
	actual := *dry
	actual.DryRun = false
	if refusal := d.keepLockout(policies, &actual); refusal != nil {
		return Decision{Forecast: refusal}
	}
	assessment, guard := d.Assess(policies, &actual), policies.Guard()
	if effect, guarded := effectOf(guard, d.Exemptions(), &actual, assessment.Exemption); guarded && guard.Enforces() {
		if verdict := d.Guard.Peek(effect); verdict.Cause != "" && verdict.Cause != storageguard.AwaitingReading {
			return Decision{Forecast: new(d.storageCharge(guard, &actual, verdict))}
		}
	}
	charges := slices.DeleteFunc(assessment.Charges, func(c Charge) bool { return !c.Policy.Enforces() })
	if len(charges) == 0 {
		return Decision{}
	}
	if _, err := d.weigh(ctx, dry, charges, d.MaxDelay, nil); err != nil {
		return Decision{} // a dry run needs no forecast to pass
	}
	refusal := refusalAmong(charges)
	if refusal != nil && refusal.LockedOut {
		d.addRefill(ctx, refusal, dry.At)
	} else if refusal != nil {
		d.explainRefusal(refusal, dry)
	}
	return Decision{Forecast: refusal}
}
