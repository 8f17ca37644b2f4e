// Package limiter holds four exact rate-limiting algorithms behind one [Store].
//
// A request is checked against any number of limits and charged to all of them
// or to none. The arithmetic is in integers and the clock ticks in
// microseconds, so every store gives the same answers.
//
// Locking: a [Memory] splits each group of buckets into shards, each with a mutex. A
// request locks its shards in one fixed order. Whoever removes buckets or groups first
// takes the store's tidying mutex, and never takes it while holding a shard.
package limiter

import (
	"context"
	"fmt"
	"math"
	"time"
)

// Never is the wait of a request that costs more than its limit can ever hold.
const Never time.Duration = math.MaxInt64

// A Store keeps the counts. It is safe for concurrent use.
type Store interface {
	// Take weighs a request against every check, and sets each check's Verdict.
	// The request has the given cost, except for a check with a Cost of its own.
	// If all but the shadow checks admit the request, Take charges those that
	// do, atomically; otherwise it charges none. It returns the verdict on the
	// whole request, and never sleeps.
	Take(ctx context.Context, checks []Check, cost int) (Verdict, error)
}

// A Check asks one bucket about a request.
type Check struct {
	// Group and Key name the bucket. The buckets of a group, such as those of
	// one policy, are forgotten and evicted together.
	Group, Key string

	// Limit may differ from call to call. The bucket keeps what has been used
	// unless the Algorithm, Period or Slots change.
	Limit Limit

	// Shadow makes the check a trial: it neither refuses nor delays the request.
	Shadow bool

	// Verdict is set by Take to this check's own answer.
	Verdict Verdict

	// Cost is what the request costs this check, such as its size for a limit
	// in bytes. Zero means the cost that is passed to Take.
	Cost int

	// Balance asks what the bucket has left. If it is not nil, Take fills it in
	// after any charge, whether or not the request is admitted.
	Balance *Balance

	// Tenant says whose the Group is, and must be the same on every call. When a
	// Memory is full, the groups of one tenant count as one, so making many groups
	// wins no room from others. A group with no tenant stands alone.
	Tenant string

	// ResetAt, if it is set, voids what the bucket has used before that time, once
	// the store's clock has reached it. The bucket starts afresh only once, however
	// many calls give the same time. It must be given from that time on: a bucket that
	// has been charged since without it may keep what it has used.
	ResetAt time.Time

	// KeyTenant says whose the Key is, in a Group that has no Tenant. When a Memory is
	// full or does not fit in a Save, the owners of such keys get equal room, so making
	// many keys wins no room from others. It is no part of the bucket's name.
	KeyTenant string

	// DryRun makes Take weigh the check as usual, and never charge it.
	DryRun bool
}

// A Verdict is the answer to a request. The zero value admits it at once.
type Verdict struct {
	// Wait is positive for a refusal: the time until the same request would be
	// admitted if no other came, or Never.
	Wait time.Duration

	// Delay is how long the caller must hold an admitted request. Only a
	// LeakyBucket sets it.
	Delay time.Duration
}

// Admitted reports whether the request may go ahead, after its Delay.
func (v Verdict) Admitted() bool { return v.Wait == 0 }

// Combine returns the verdict on a request from those of its checks: the
// longest wait, or else the longest delay. It is for implementations of Store.
func Combine(checks []Check) Verdict {
	var all Verdict
	for i := range checks {
		if c := &checks[i]; !c.Shadow {
			all.Wait = max(all.Wait, c.Verdict.Wait)
			all.Delay = max(all.Delay, c.Verdict.Delay)
		}
	}
	if !all.Admitted() {
		all.Delay = 0
	}
	return all
}

// Validate returns the error that Take returns for these arguments, if any.
func Validate(checks []Check, cost int) error {
	if cost < 1 {
		return fmt.Errorf("limiter: the cost is %d, want at least 1", cost)
	}
	for i := range checks {
		c := &checks[i]
		if err := c.Limit.validate(); err != nil {
			return fmt.Errorf("limiter: group %q: %w", c.Group, err)
		}
		if c.Cost < 0 {
			return fmt.Errorf("limiter: group %q: the cost is %d, want 0 or more", c.Group, c.Cost)
		}
		for j := range i {
			if c.Group == checks[j].Group && c.Key == checks[j].Key {
				return fmt.Errorf("limiter: group %q: key %q is checked twice", c.Group, c.Key)
			}
		}
	}
	return nil
}
