package admission

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// chargeEviction has each budget pay for one pod once in a period. A drain tries
// a pod every few seconds for as long as a disruption budget blocks it, and that
// comes after admission. The receipts are in the store, so all replicas honour them.
func (d *Decider) chargeEviction(ctx context.Context, w *policy.Write, charges []Charge, maxHold time.Duration) (Decision, error) {
	pod := attempt{subresource: w.Resource.Subresource, uid: w.Namespace + "/" + w.Name}
	d.receipts.lock(pod)
	defer d.receipts.unlock(pod)

	checks, balances := make([]limiter.Check, len(charges)), make([]limiter.Balance, len(charges))
	for i := range charges {
		checks[i] = evictionReceipt(w, &charges[i])
		checks[i].DryRun, checks[i].Balance = true, &balances[i]
	}
	if _, err := d.Store.Take(ctx, checks, 1); err != nil {
		return Decision{}, err
	}
	var unpaid []Charge
	for i, c := range charges {
		if balances[i].Remaining > 0 || c.Limit.Requests == 0 { // no receipt lifts a ban
			unpaid = append(unpaid, c)
		}
	}

	decision, err := d.take(ctx, w, unpaid, maxHold)
	if err != nil || decision.Refusal != nil {
		return decision, err
	}
	checks = checks[:0]
	for i := range unpaid {
		if c := &unpaid[i]; !c.Throttled() {
			checks = append(checks, evictionReceipt(w, c))
		}
	}
	_, _ = d.Store.Take(ctx, checks, 1) // without a receipt, the next try pays again
	return decision, nil
}

// evictionReceipt names a bucket that is spent while the pod is paid for. Another
// grace period is another eviction, because each shorter one stores a revision.
func evictionReceipt(w *policy.Write, c *Charge) limiter.Check {
	grace := ""
	if seconds := w.Eviction.GracePeriod; seconds != nil {
		grace = strconv.FormatInt(*seconds, 10)
	}
	return limiter.Check{
		Group: c.Policy.BucketGroup, Tenant: c.Policy.Namespace, Shadow: true,
		Key:   fmt.Sprintf("%s evicts %q", c.Key, []string{w.Namespace, w.Name, w.Eviction.UID, grace}),
		Limit: limiter.Limit{Algorithm: limiter.FixedWindow, Requests: 1, Period: c.Limit.Period},
	}
}
