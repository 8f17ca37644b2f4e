package replay

import (
	"hash/maphash"
	"maps"
	"slices"
	"time"
)

const (
	// A retry is expected for this long after the time that the refusal gave.
	retryWindow = time.Minute

	// maxExpected bounds the retries that are waited for. Any more count as new writes.
	maxExpected = 200_000
)

// A retryDetector finds the requests that repeat a write which Sluice refused. A log does not
// link them, so for each refusal one later request by the same user to the same object counts as a retry.
type retryDetector struct {
	seed      maphash.Seed
	due       map[uint64][]time.Time // earliest first
	expected  int
	nextPrune time.Time
}

func newRetryDetector() *retryDetector {
	return &retryDetector{seed: maphash.MakeSeed(), due: map[uint64][]time.Time{}}
}

// isRetry must see every write once, in order.
func (r *retryDetector) isRetry(a *pendingWrite) (retry bool) {
	if r.expected == 0 && !a.Throttled {
		return false
	}
	r.prune(a.At)

	// Requests without a name look alike, so only the wait tells a retry from the next write of a batch.
	name, wait := a.Name, time.Duration(0)
	if a.Unnamed {
		name, wait = "", max(a.RetryAfter, time.Second)
	}
	key := maphash.Comparable(r.seed, [...]string{a.User, string(a.Operation), a.Resource.String(), a.Namespace, name})
	due := r.withoutExpired(r.due[key], a.At)
	if retry = len(due) > 0 && (!a.Unnamed || !due[0].After(a.At)); retry {
		due, r.expected = due[1:], r.expected-1
	}
	if a.Throttled && r.expected < maxExpected {
		at := a.At.Add(max(wait, a.RetryAfter))
		place, _ := slices.BinarySearchFunc(due, at, time.Time.Compare)
		due, r.expected = slices.Insert(due, place, at), r.expected+1
	}
	if r.due[key] = due; len(due) == 0 {
		delete(r.due, key)
	}
	return retry
}

func (r *retryDetector) withoutExpired(due []time.Time, now time.Time) []time.Time {
	for len(due) > 0 && now.Sub(due[0]) > retryWindow {
		due, r.expected = due[1:], r.expected-1
	}
	return due
}

func (r *retryDetector) prune(now time.Time) {
	if now.Before(r.nextPrune) {
		return
	}
	r.nextPrune = now.Add(retryWindow)
	for key, due := range r.due {
		r.due[key] = r.withoutExpired(due, now)
	}
	maps.DeleteFunc(r.due, func(_ uint64, due []time.Time) bool { return len(due) == 0 })
}
