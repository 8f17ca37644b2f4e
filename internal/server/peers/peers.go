// Package peers knows of the installation's other processes. It learns of them
// from the probes, so it sees them however they were started, and writes nothing.
package peers

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/server/faults"
)

const (
	// Every replica probes every 5 s, so one that is silent for this long is gone.
	silence = 12 * time.Second
	// In a rollout, the old and the new pod both answer for less than this.
	overlap = 20 * time.Second
	// The API server chooses who answers, so a peer can miss a few probes in a row.
	gap = 30 * time.Second
)

// A Table is safe for concurrent use.
type Table struct {
	self     string
	shared   bool
	draining func() bool
	clock    clock.PassiveClock

	mu        sync.Mutex
	lastHeard time.Time
	answering map[string]span // the replicas that count apart from this one

	predecessor      bool
	predecessorKnown chan struct{}
}

type span struct{ first, last time.Time }

// New returns the table of a replica. Shared says whether that counts in a shared store.
func New(self string, shared bool, draining func() bool, clock clock.PassiveClock) *Table {
	return &Table{
		self: self, shared: shared, draining: draining, clock: clock,
		lastHeard: clock.Now(), answering: map[string]span{}, predecessorKnown: make(chan struct{}),
	}
}

// Probed notes a probe from a replica, and returns how this one is counting.
func (t *Table) Probed(by string) webhookpath.Counting {
	if by != t.self {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.lastHeard = t.clock.Now()
	}
	switch {
	case t.draining():
		return webhookpath.Leaving
	case t.shared:
		return webhookpath.Shared
	}
	return webhookpath.Alone
}

// Answered notes the answer to one of this replica's probes.
func (t *Table) Answered(echo webhookpath.Echo) {
	if echo.Replica == t.self {
		return
	}
	now := t.clock.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastHeard = now
	maps.DeleteFunc(t.answering, func(_ string, s span) bool { return now.Sub(s.last) > gap })
	s, known := t.answering[echo.Replica]
	switch {
	case echo.Counting == webhookpath.Leaving || t.shared && echo.Counting != webhookpath.Alone:
		delete(t.answering, echo.Replica)
	case known:
		t.answering[echo.Replica] = span{s.first, now}
	default:
		t.answering[echo.Replica] = span{now, now}
	}
}

// Alone reports whether no other replica has been heard of for a while.
func (t *Table) Alone() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.clock.Since(t.lastHeard) >= silence
}

// Apart reports whether another replica has been answering with counts of its
// own, for longer than in a rollout.
func (t *Table) Apart() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.answering {
		if s.last.Sub(s.first) >= overlap && t.clock.Since(s.last) <= gap {
			return true
		}
	}
	return false
}

// Watch keeps a journal told of Apart until ctx ends. A replica that is not
// serving has no counts that matter.
func (t *Table) Watch(ctx context.Context, journal *faults.Journal, serving func() bool) {
	apart := faults.Lasting{Journal: journal, Reason: v1alpha1.ReasonPerReplicaCounts}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		message := ""
		if t.Apart() && serving() {
			message = "Several replicas ran with no shared store, and each admitted the full limit. Run one replica, or set valkey.enabled or store.url."
		}
		apart.Set(ctx, message)
	}, time.Second)
}

// SetPredecessor says whether an earlier process has enforced policies that are
// still there. Call it once.
func (t *Table) SetPredecessor(had bool) {
	t.predecessor = had
	close(t.predecessorKnown)
}

// HadPredecessor waits for SetPredecessor. It reports false if ctx ends first.
func (t *Table) HadPredecessor(ctx context.Context) bool {
	select {
	case <-t.predecessorKnown:
		return t.predecessor
	case <-ctx.Done():
		return false
	}
}
