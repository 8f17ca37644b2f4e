package admission

import (
	"maps"
	"slices"
	"sync"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

const receiptLife = 2 * time.Second

// An attempt is a try at changing one version of an object. The API server
// calls admission again whenever a request loses a race, and several times for
// one deletion. Only one write can ever commit against a version, so a budget
// that has paid for an attempt has paid for all its repeats, whoever makes them.
type attempt struct {
	subresource, uid, resourceVersion string
	operation                         v1alpha1.Operation
}

// attemptOf reports false for a write that must always be charged. An update
// that changes nothing leaves the version as it was, and could repeat for ever.
func attemptOf(w *policy.Write) (attempt, bool) {
	old := w.OldObject
	if old == nil || old.UID == "" || old.ResourceVersion == "" || w.Unchanged {
		return attempt{}, false
	}
	return attempt{w.Resource.Subresource, old.UID, old.ResourceVersion, w.Operation}, true
}

// A payment names what one budget has paid for one attempt.
type payment struct {
	attempt
	group, key string
}

type localReceipt struct {
	// turn is when the write may go ahead, which is later than its payment if it was held.
	turn, validUntil time.Time
	amount           int
}

// localReceipts remembers the payments that this replica has just made. It is all that a
// lone replica needs, and keeps receipts that last for seconds out of the bucket table and
// the checkpoint. Replicas that share a store also claim a storeReceipt.
type localReceipts struct {
	mu        sync.Mutex
	paid      map[payment]localReceipt
	deciding  map[attempt]chan struct{}
	nextPrune time.Time
}

// lock lets only one decision on an attempt run at a time.
func (r *localReceipts) lock(a attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for decided := r.deciding[a]; decided != nil; decided = r.deciding[a] {
		r.mu.Unlock()
		<-decided
		r.mu.Lock()
	}
	if r.deciding == nil {
		r.deciding, r.paid = map[attempt]chan struct{}{}, map[payment]localReceipt{}
	}
	r.deciding[a] = make(chan struct{})
}

func (r *localReceipts) unlock(a attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.deciding[a])
	delete(r.deciding, a)
}

// unpaid removes the charges that are already paid for a, and returns how long it is
// until the latest turn that they paid for. A repeat cannot share a turn that is
// further away than it may be held. One that stores more bytes pays for the rest.
func (r *localReceipts) unpaid(a attempt, charges []Charge, now time.Time, maxHold time.Duration) (_ []Charge, hold time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range charges {
		c := &charges[i]
		if paid := r.paid[payment{a, c.Policy.BucketGroup, c.Key}]; now.Before(paid.validUntil) && paid.turn.Sub(now) <= maxHold {
			hold = max(hold, paid.turn.Sub(now))
			c.Cost, c.paid = c.Cost-paid.amount, paid.amount
		}
	}
	charges = slices.DeleteFunc(charges, func(c Charge) bool { return c.Cost <= 0 })
	return charges, hold
}

// issue records that the charges of an admitted decision are paid for a.
func (r *localReceipts) issue(a attempt, d *Decision, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.After(r.nextPrune) {
		maps.DeleteFunc(r.paid, func(_ payment, paid localReceipt) bool { return now.After(paid.validUntil) })
		r.nextPrune = now.Add(receiptLife)
	}
	for i := range d.Charges {
		c := &d.Charges[i]
		if c.Policy.InLosses() {
			continue // its receipt is in the store, and does not pass a lockout
		}
		paid := localReceipt{turn: now, validUntil: now.Add(d.Hold + receiptLife), amount: c.paid + c.Cost}
		if c.Policy.Enforces() {
			paid.turn = now.Add(c.Verdict.Delay)
		}
		r.paid[payment{a, c.Policy.BucketGroup, c.Key}] = paid
	}
}
