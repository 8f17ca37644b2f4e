package limiter

import (
	"cmp"
	"fmt"
	"time"
)

// An Algorithm is a way to count requests.
type Algorithm uint8

// The algorithms. Shared stores keep these numbers, so they never change.
const (
	// TokenBucket starts with Burst tokens and gains Requests per Period,
	// continuously. Any span t admits at most Burst + t*Requests/Period.
	TokenBucket Algorithm = iota

	// LeakyBucket gives requests turns that are Period/Requests apart, and
	// delays each until its own. It refuses a request when Burst are in the
	// bucket, or when the turn is more than MaxDelay away.
	LeakyBucket

	// FixedWindow admits Requests in the Period that the first of them opens.
	// Twice as many can pass across the edge of a window.
	FixedWindow

	// SlidingWindow admits at most Requests in any span of one Period. It
	// counts in Slots, each until one Period after its latest admission.
	SlidingWindow
)

const (
	maxCount     = 1_000_000
	minPeriod    = time.Millisecond
	maxPeriod    = 24 * time.Hour
	maxRefill    = 30 * 24 * time.Hour
	maxSlots     = 20
	defaultSlots = 10
)

// A Limit is a rate, and the algorithm that keeps to it.
type Limit struct {
	Algorithm Algorithm

	// Requests is the number admitted per Period, up to 1,000,000. Zero
	// refuses every request, whatever Burst says.
	Requests int

	// Period is a whole number of microseconds from 1ms to 24h.
	Period time.Duration

	// Burst is the size of a TokenBucket or LeakyBucket, up to 1,000,000. It
	// must refill within 30 days. Zero means Requests.
	Burst int

	// Slots is the number of parts in a SlidingWindow, up to 20. Zero means 10.
	Slots int

	// MaxDelay is the longest that a LeakyBucket delays a request.
	MaxDelay time.Duration
}

func (l *Limit) validate() error {
	switch {
	case l.Algorithm > SlidingWindow:
		return fmt.Errorf("unknown algorithm %d", l.Algorithm)
	case l.Requests < 0 || l.Requests > maxCount:
		return fmt.Errorf("the number of requests is %d, want 0 to %d", l.Requests, maxCount)
	case l.Period < minPeriod || l.Period > maxPeriod || l.Period%time.Microsecond != 0:
		return fmt.Errorf("the period is %v, want whole microseconds from %v to %v", l.Period, minPeriod, maxPeriod)
	case l.Burst < 0 || l.Burst > maxCount:
		return fmt.Errorf("the burst is %d, want 0 to %d", l.Burst, maxCount)
	case l.Requests > 0 && int64(l.Burst)*l.Period.Microseconds() > int64(l.Requests)*maxRefill.Microseconds():
		return fmt.Errorf("a burst of %d takes over 30 days to refill at %d per %v", l.Burst, l.Requests, l.Period)
	case l.Slots < 0 || l.Slots > maxSlots:
		return fmt.Errorf("the number of slots is %d, want 0 to %d", l.Slots, maxSlots)
	case l.MaxDelay < 0:
		return fmt.Errorf("the longest delay is %v, want 0 or more", l.MaxDelay)
	}
	return nil
}

// A rule is a valid Limit with its defaults filled in and its times in
// microseconds. The bounds on a Limit keep every product below 2^63.
type rule struct {
	algorithm Algorithm
	limit     int64
	period    int64
	capacity  int64 // the most that a new bucket admits at once
	slots     int64
	maxDelay  int64
}

func (l *Limit) rule() rule {
	r := rule{
		algorithm: l.Algorithm,
		limit:     int64(l.Requests),
		period:    l.Period.Microseconds(),
		capacity:  int64(l.Requests),
		maxDelay:  l.MaxDelay.Microseconds(),
	}
	switch {
	case l.Algorithm == SlidingWindow:
		r.slots = int64(cmp.Or(l.Slots, defaultSlots))
	case l.Algorithm != FixedWindow && l.Requests > 0 && l.Burst > 0:
		r.capacity = int64(l.Burst)
	}
	return r
}

// shape is equal for two rules exactly when they can share a bucket.
func (r *rule) shape() int64 { return r.period<<8 | r.slots<<2 | int64(r.algorithm) }

// refill is the time that an exhausted bucket takes to be as good as new.
func (r *rule) refill() int64 { return ceilDiv(r.capacity*r.period, r.limit) }

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }
