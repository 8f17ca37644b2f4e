package admission

import (
	"maps"
	"sync"
	"time"

	"sluice.dev/sluice/limiter"
)

// refusalRetention is how long a record outlives the last write that it was used for.
const refusalRetention = 10 * time.Second

// ongoingRefusals remembers what the store has said about budgets that are refusing.
// Nothing is charged to such a budget, so the answers stay true, and a client that
// keeps trying puts no load on a shared store.
type ongoingRefusals struct {
	mu        sync.Mutex
	records   map[refusalKey]*refusalRecord
	nextPrune time.Time
}

// A refusalKey has all that the store's answer depends on, so an edit or a reset starts a new record.
type refusalKey struct {
	group, key string
	limit      limiter.Limit
	cost       int
	resetAt    time.Time
}

type refusalRecord struct {
	// The budget has refused without a break from since, and will do so up to until.
	since, until time.Time

	// unpaid is the subject of the last receipt that the store did not have.
	unpaid string
	// refilledAt is when a budget that is locked out has room again, or zero if that is not known yet.
	refilledAt time.Time
}

func refusalKeyOf(c *Charge) refusalKey {
	return refusalKey{c.Policy.BucketGroup, c.Key, c.Limit, c.Cost, c.ResetAt}
}

// mayHavePaid reports whether the store may hold a receipt for a charge that was refused.
// The decision began at the time asked.
func (o *ongoingRefusals) mayHavePaid(c *Charge, receipt storeReceipt, asked, now time.Time) bool {
	if !receipt.mayBePaid(c) {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	record := o.renew(c, asked, now)
	return now.Sub(record.since) < receipt.life && record.unpaid != receipt.subject
}

func (o *ongoingRefusals) noteUnpaid(c *Charge, receipt storeReceipt) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if record := o.records[refusalKeyOf(c)]; record != nil {
		record.unpaid = receipt.subject
	}
}

// refilledAt returns what noteRefill was told about a budget that is locked out, or zero.
func (o *ongoingRefusals) refilledAt(c *Charge, now time.Time) time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.renew(c, now, now).refilledAt
}

func (o *ongoingRefusals) noteRefill(c *Charge, at time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if record := o.records[refusalKeyOf(c)]; record != nil {
		record.refilledAt = at
	}
}

// renew returns the record of a refused charge. It counts the charge's wait from the time
// asked, so that the record never outlasts the refusal. The caller must hold the lock.
func (o *ongoingRefusals) renew(c *Charge, asked, now time.Time) *refusalRecord {
	if o.records == nil {
		o.records = map[refusalKey]*refusalRecord{}
	}
	if now.After(o.nextPrune) {
		maps.DeleteFunc(o.records, func(_ refusalKey, record *refusalRecord) bool { return now.After(record.until) })
		o.nextPrune = now.Add(refusalRetention)
	}
	key := refusalKeyOf(c)
	record := o.records[key]
	if record == nil || !now.Before(record.until) {
		record = &refusalRecord{since: now}
		o.records[key] = record
	}
	record.until = asked.Add(min(c.Verdict.Wait, refusalRetention))
	return record
}
