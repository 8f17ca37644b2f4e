package policy

import (
	"maps"
	"sync"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
)

const receiptLife = 2 * time.Second

// An attempt is a try at changing one version of an object. The API server
// calls admission again whenever a request loses a race, and several times for
// one deletion. Only one write can ever commit against a version, so once an
// attempt is paid for, its repeats are free.
type attempt struct {
	user, subresource, uid, resourceVersion string
	operation                               v1alpha1.Operation
}

// attemptOf reports false for a write that must always be charged. An update
// that changes nothing leaves the version as it was, and could repeat for ever.
func attemptOf(w *Write) (attempt, bool) {
	old := w.OldObject
	if old == nil || old.UID == "" || old.ResourceVersion == "" || w.Unchanged {
		return attempt{}, false
	}
	return attempt{w.User, w.Resource.Subresource, old.UID, old.ResourceVersion, w.Operation}, true
}

// receipts remembers the attempts that have just been paid for.
type receipts struct {
	mu         sync.Mutex
	validUntil map[attempt]time.Time
	deciding   map[attempt]chan struct{}
	nextPrune  time.Time
}

// paid reports whether a has been paid for, after waiting for any decision on
// it that is under way. If it has not, the caller decides and calls settle.
func (r *receipts) paid(a attempt, clock func() time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for decided := r.deciding[a]; decided != nil; decided = r.deciding[a] {
		r.mu.Unlock()
		<-decided
		r.mu.Lock()
	}

	now := clock()
	if now.Before(r.validUntil[a]) {
		return true
	}
	if r.deciding == nil {
		r.deciding, r.validUntil = map[attempt]chan struct{}{}, map[attempt]time.Time{}
	}
	if now.After(r.nextPrune) {
		maps.DeleteFunc(r.validUntil, func(_ attempt, until time.Time) bool { return now.After(until) })
		r.nextPrune = now.Add(receiptLife)
	}
	r.deciding[a] = make(chan struct{})
	return false
}

// settle ends the decision on a. A zero time means that nothing was paid.
func (r *receipts) settle(a attempt, validUntil time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !validUntil.IsZero() {
		r.validUntil[a] = validUntil
	}
	close(r.deciding[a])
	delete(r.deciding, a)
}
