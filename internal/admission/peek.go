package admission

import (
	"cmp"
	"context"
	"time"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// Peek gives each charge the verdict that it would get at a time, and returns what
// its budget has left. It charges nothing, and shuts no budget.
func (d *Decider) Peek(ctx context.Context, charges []Charge, now time.Time) ([]limiter.Balance, error) {
	checks, balances := make([]limiter.Check, len(charges)+1), make([]limiter.Balance, len(charges)+1)
	for i := range charges {
		checks[i] = d.checkOf(&charges[i], d.MaxDelay)
		checks[i].Balance = &balances[i]
	}
	// A store charges all checks or none, and this one always refuses.
	checks[len(charges)] = limiter.Check{Group: "peek", Limit: limiter.Limit{Period: time.Second}, Balance: &balances[len(charges)]}
	if _, err := d.Store.Take(ctx, checks, 1); err != nil {
		return nil, err
	}

	for i := range charges {
		c := &charges[i]
		if d.isShut(c, cmp.Or(c.write, &policy.Write{At: now})) {
			balances[i] = limiter.Balance{FullIn: max(balances[i].FullIn, c.Verdict.Wait)}
		}
		c.Verdict.Wait = max(c.Verdict.Wait, checks[i].Verdict.Wait)
	}
	return balances[:len(charges)], nil
}

// forecast decides on a dry run, which always passes and costs nothing.
func (d *Decider) forecast(ctx context.Context, policies *policy.Snapshot, dry *policy.Write) Decision {
	actual := *dry
	actual.DryRun = false
	charges := d.Assess(policies, &actual).Charges
	if len(charges) == 0 {
		return Decision{}
	}
	if _, err := d.Peek(ctx, charges, dry.At); err != nil {
		return Decision{} // a dry run needs no forecast to pass
	}
	return Decision{Forecast: refusalAmong(charges)}
}
