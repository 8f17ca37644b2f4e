package limiter

import (
	"math"
	"time"
)

// A bucket is the state of one key. Times are microseconds since the Unix epoch.
type bucket struct {
	// used is what has been spent as of at, in the algorithm's own unit.
	used int64
	at   int64

	// expires is when the bucket is as good as new. The last charge fixes it,
	// so that a later, slower limit cannot revive a bucket that a store has
	// already dropped.
	expires int64

	// lag is how far the clock has stepped back from at.
	lag int64

	// These two change no answer. They say which buckets to keep when room is short,
	// and are small so that an entry of the table still fits one cache line.
	refusedUntil unixSecond
	keyTenant    keyTenantID

	window *slidingWindow
}

// A unixSecond is a time that is rounded up to a second.
type unixSecond uint32

const microsPerSecond = int64(time.Second / time.Microsecond)

func unixSecondOf(micros int64) unixSecond {
	return unixSecond(min(max(0, ceilDiv(micros, microsPerSecond)), math.MaxUint32))
}

// refusingFor returns for about how much longer the bucket's last refusal stands.
func (b *bucket) refusingFor(now int64) int64 {
	return max(0, int64(b.refusedUntil)*microsPerSecond-now)
}

// weigh answers a request without charging for it. A nil bucket is a new one.
//
// While the clock reads earlier than the bucket's last charge, the bucket's
// time stands still, so a step back and forth mints nothing.
func (r *rule) weigh(b *bucket, now, cost int64) Verdict {
	if cost > r.capacity {
		return Verdict{Wait: Never}
	}
	if b == nil {
		return Verdict{}
	}
	if now < b.at {
		b.lag = max(b.lag, b.at-now)
	} else {
		b.lag = 0
	}
	renewal := r.renewal(b)
	if now >= renewal {
		return Verdict{}
	}

	at := max(now, b.at)
	var wait, delay int64
	switch r.algorithm {
	case TokenBucket:
		wait = r.weighTokenBucket(b, at, cost)
	case LeakyBucket:
		wait, delay = r.weighLeakyBucket(b, at, cost)
	case FixedWindow:
		wait = r.weighFixedWindow(b, at, cost)
	case SlidingWindow:
		wait = r.weighSlidingWindow(b, at, cost)
	}
	if wait > 0 {
		until := min(at+wait, renewal)
		b.refusedUntil = unixSecondOf(until)
		return Verdict{Wait: time.Duration(until-now) * time.Microsecond}
	}
	return Verdict{Delay: time.Duration(delay) * time.Microsecond}
}

// charge spends cost from a bucket that weigh has just found room in.
func (r *rule) charge(b *bucket, now, cost int64) {
	if now >= r.renewal(b) {
		*b = bucket{at: now, keyTenant: b.keyTenant}
	}
	at := max(now, b.at)
	switch r.algorithm {
	case TokenBucket, LeakyBucket:
		r.chargeTokenBucket(b, at, cost)
	case FixedWindow:
		r.chargeFixedWindow(b, cost)
	case SlidingWindow:
		r.chargeSlidingWindow(b, at, cost)
	}
}

// reset makes a bucket as good as new if it dates from before a time that has come.
// Its next charge dates it from then, so the same reset never applies again.
func (b *bucket) reset(at, now int64) {
	if b.at < at && at <= now {
		b.expires, b.lag = min(b.expires, at), 0
	}
}

// renewal is when b starts afresh. After a long step back of the clock that is
// one full refill later, so that nobody waits for the clock to catch up.
func (r *rule) renewal(b *bucket) int64 {
	if b.lag > 0 && b.lag > r.refill() {
		return b.at - b.lag + r.refill()
	}
	return b.expires
}
