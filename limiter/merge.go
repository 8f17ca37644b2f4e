package limiter

import "fmt"

// Merge takes in counts from Save. Where both have a bucket, the one that has used
// more stays, so merging the same counts again changes nothing. After an error
// the store is as it was.
func (m *Memory) Merge(data []byte) error {
	if !m.portable {
		return errNotPortable
	}
	records, err := decodeRecords(data)
	if err != nil {
		return fmt.Errorf("limiter: reading saved counts: %w", err)
	}
	for i := range records {
		r := &records[i]
		m.change(*r.group, m.localID(r.id), func(ours *bucket, now int64) (bucket, bool) {
			return r.bucket, r.usage(r.id.algorithm(), now) > ours.usage(r.id.algorithm(), now)
		})
	}
	if m.size.Load() > m.maxBuckets {
		m.makeRoom()
	}
	return nil
}

// usage orders the states of one bucket by how much they have used. It needs no limit.
func (b *bucket) usage(algorithm Algorithm, now int64) int64 {
	switch {
	case b == nil || b.expires <= now:
		return 0
	case algorithm == FixedWindow:
		return b.used
	case algorithm == SlidingWindow:
		r := rule{period: b.expires - b.at}
		return r.inSlidingWindow(b, now)
	default:
		return b.expires - now
	}
}

// Adopt takes in a check that another store has refused. The bucket then refuses
// that request for as long as the check's Verdict says, and refills from there. A
// store that stands in for another uses it to hand no fresh budget to a client
// that was over its limit. Adopt never evicts: a full store ignores it.
func (m *Memory) Adopt(c *Check, cost int) {
	if c.Verdict.Admitted() || c.Verdict.Wait == Never || c.Limit.validate() != nil || m.size.Load() >= m.maxBuckets {
		return
	}
	if c.Cost > 0 {
		cost = c.Cost
	}
	r := c.Limit.rule()
	m.change(m.group(c).groupName, m.identify(c.Key, &r), func(ours *bucket, now int64) (bucket, bool) {
		if !r.weigh(ours, now, int64(cost)).Admitted() {
			return bucket{}, false
		}
		b := r.refusing(now, int64(cost), min(c.Verdict.Wait.Microseconds(), r.refill()))
		b.keyTenant = keyTenantIDOf(c)
		return b, true
	})
}

// refusing returns a bucket that has room for a cost only after a wait.
func (r *rule) refusing(now, cost, wait int64) bucket {
	b := bucket{at: now, used: r.limit - cost + 1, refusedUntil: unixSecondOf(now + wait)}
	switch r.algorithm {
	case TokenBucket, LeakyBucket:
		b.used = (r.capacity-cost)*r.period + wait*r.limit
		if r.algorithm == LeakyBucket {
			b.used = min(b.used, (wait+min(r.maxDelay, r.refill()))*r.limit)
		}
		b.expires = now + ceilDiv(b.used, r.limit)
	case FixedWindow:
		b.at, b.expires = now+wait-r.period, now+wait
	case SlidingWindow:
		// When the other admissions leave the window is not known, so they are the last to.
		b.window = &slidingWindow{[]slot{{1, now + wait - r.period}, {b.used - 1, now}}}
		b.expires = now + r.period
	}
	return b
}

// change replaces a bucket with what a function makes of it, if that reports true.
// The function gets nil for a bucket that the store does not have.
func (m *Memory) change(name groupName, id bucketID, replace func(ours *bucket, now int64) (bucket, bool)) {
	for done := false; !done; {
		p := place{id: id, group: m.groupNamed(name)}
		p.shard = &p.group.shards[id[0]%shardsPerGroup]
		p.shard.Lock()
		done = !p.shard.retired
		if done {
			p.shard.forgetRefusal(id)
			if b, ok := replace(p.shard.buckets.find(id), m.now()); ok {
				*m.findOrInsert(&p) = b
			}
		}
		p.shard.Unlock()
	}
}
