// Package lockout keeps the budgets that are locked out.
//
// A lockout must hold on every replica, and outlive a restart, a full bucket table
// and a store that is flushed. So it is not a count. It takes effect here at once,
// and is then saved in its policy's status, from where every replica loads it.
//
// Locking: one mutex guards all lockouts. OnChange is called with it held, and so must
// neither block nor call back.
package lockout

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
)

// MaxPerPolicy bounds the budgets of one policy that are locked out.
const MaxPerPolicy = 256

// A Tracker holds the lockouts of every policy. It is safe for concurrent use, and the zero value is empty.
type Tracker struct {
	// OnChange is told of each policy whose lockouts need saving. It may be nil.
	OnChange func(*policy.Policy)

	mu       sync.Mutex
	byPolicy map[types.UID]map[string]*entry
}

type entry struct {
	v1alpha1.Lockout
	// saved says that the policy's status has listed the lockout.
	saved bool
	// ended marks a lockout that is over, but that the status still lists.
	ended bool
}

// Check returns for how much longer the budget of a write is locked out, or zero.
func (t *Tracker) Check(m *policy.Match, w *policy.Write) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	entries := t.byPolicy[m.Policy.UID]
	if len(entries) == 0 {
		return 0
	}
	e := entries[idOf(m)]
	if e == nil || e.ended {
		return 0
	}
	left := remaining(&e.Lockout, m.Policy, w.At)
	if left == 0 || e.Since.Time.Before(m.ResetAt) {
		e.ended = true
		t.changed(m.Policy)
		return 0
	}
	return left
}

// Begin locks out the budget of a write that has gone over its limit, and returns for
// how long. It returns zero if the policy has too many lockouts already.
func (t *Tracker) Begin(m *policy.Match, w *policy.Write) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	p, id := m.Policy, idOf(m)
	entries := t.entriesOf(p.UID)
	if old := entries[id]; old == nil || old.ended {
		if len(entries) >= MaxPerPolicy {
			maps.DeleteFunc(entries, func(_ string, e *entry) bool { return remaining(&e.Lockout, p, w.At) == 0 })
		}
		if entries[id] == nil && len(entries) >= MaxPerPolicy {
			return 0
		}
		entries[id] = &entry{Lockout: v1alpha1.Lockout{
			ID: id, Budget: display.Shorten(m.Budget.Describe(p)), Override: m.Override, User: display.Shorten(w.User), Namespace: w.TargetNamespace(),
			Since: metav1.NewTime(w.At.Truncate(time.Second)), Predicted: !p.Enforces(),
		}}
		t.changed(p)
	}
	return max(remaining(&entries[id].Lockout, p, w.At), time.Microsecond)
}

// Load makes the tracker follow exactly these policies, with the lockouts in their
// status. It keeps those that this replica has yet to save.
func (t *Tracker) Load(saved map[types.UID][]v1alpha1.Lockout) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.byPolicy, func(uid types.UID, _ map[string]*entry) bool { _, ok := saved[uid]; return !ok })
	for uid, lockouts := range saved {
		t.load(uid, lockouts)
	}
}

func (t *Tracker) load(uid types.UID, saved []v1alpha1.Lockout) {
	before := t.entriesOf(uid)
	// If the status once listed a lockout and no longer does, another replica has ended it.
	after := maps.Clone(before)
	maps.DeleteFunc(after, func(_ string, e *entry) bool { return e.saved })
	for _, lockout := range saved {
		switch own := before[lockout.ID]; {
		case own == nil || own.Since.Before(&lockout.Since):
			after[lockout.ID] = &entry{Lockout: lockout, saved: true}
		case own.Since.Equal(&lockout.Since) && own.Predicted == lockout.Predicted:
			after[lockout.ID] = &entry{Lockout: lockout, saved: true, ended: own.ended}
		default:
			after[lockout.ID] = own
		}
	}
	t.byPolicy[uid] = after
}

// List returns what a policy's status should hold, given what it holds now: the
// lockouts that are in force, oldest first.
func (t *Tracker) List(p *policy.Policy, saved []v1alpha1.Lockout, now time.Time) []v1alpha1.Lockout {
	if p.Lockout == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.load(p.UID, saved)
	return t.inForce(p, now)
}

// Count returns how many budgets of a policy are locked out, or are predicted to be.
func (t *Tracker) Count(p *policy.Policy, now time.Time) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.inForce(p, now))
}

// BeganBefore reports whether a budget of a policy has been locked out since before some time.
func (t *Tracker) BeganBefore(p *policy.Policy, before, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.inForce(p, now), func(l v1alpha1.Lockout) bool { return l.Since.Time.Before(before) })
}

func (t *Tracker) inForce(p *policy.Policy, now time.Time) []v1alpha1.Lockout {
	var all []v1alpha1.Lockout
	scope := scopeOf(p)
	for id, e := range t.byPolicy[p.UID] {
		if !e.ended && strings.HasPrefix(id, scope) && remaining(&e.Lockout, p, now) > 0 {
			all = append(all, e.Lockout)
		} else if !e.saved {
			delete(t.byPolicy[p.UID], id)
		}
	}
	slices.SortFunc(all, func(a, b v1alpha1.Lockout) int { return cmp.Or(a.Since.Compare(b.Since.Time), cmp.Compare(a.ID, b.ID)) })
	return all[:min(len(all), MaxPerPolicy)]
}

func (t *Tracker) entriesOf(uid types.UID) map[string]*entry {
	if t.byPolicy == nil {
		t.byPolicy = map[types.UID]map[string]*entry{}
	}
	if t.byPolicy[uid] == nil {
		t.byPolicy[uid] = map[string]*entry{}
	}
	return t.byPolicy[uid]
}

func (t *Tracker) changed(p *policy.Policy) {
	if t.OnChange != nil {
		t.OnChange(p)
	}
}
