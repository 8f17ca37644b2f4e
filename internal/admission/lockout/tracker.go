package lockout

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

const (
	// MaxPerPolicy bounds the budgets of one policy that are locked out.
	MaxPerPolicy = 256
	// Once half of those are taken, the rest are kept for the tenants that have fewer than this.
	tenantShare = 8
)

// A Tracker holds the lockouts of every policy. It is safe for concurrent use, and the zero value is empty.
type Tracker struct {
	// OnChange is called when a lockout needs to be stored or deleted. It may be nil.
	OnChange func()
	// Deletes has what each budget has lately been charged for.
	Deletes Deletes

	mu       sync.Mutex
	byPolicy map[string]*lockouts
}

// lockouts are those of one policy. Each map goes by the lockout's name.
type lockouts struct {
	stored   map[string]*Lockout
	unstored map[string]*Lockout
	ended    map[string]ending
}

// An ending is what is left of a lockout that somebody has ended.
type ending struct {
	// since is that of the lockout. One that began later is another.
	since time.Time
	// The budget is full as of refilledAt, which need not be remembered past until.
	refilledAt, until time.Time
}

func (t *Tracker) of(policyName string) *lockouts {
	if t.byPolicy == nil {
		t.byPolicy = map[string]*lockouts{}
	}
	if t.byPolicy[policyName] == nil {
		t.byPolicy[policyName] = &lockouts{map[string]*Lockout{}, map[string]*Lockout{}, map[string]ending{}}
	}
	return t.byPolicy[policyName]
}

func (s *lockouts) holds(l *Lockout, p *policy.Policy, now time.Time) bool {
	return l != nil && l.Since.After(s.ended[l.Name].since) && l.Remaining(p, now) > 0
}

func (s *lockouts) find(name string, p *policy.Policy, now time.Time) *Lockout {
	for _, l := range [...]*Lockout{s.stored[name], s.unstored[name]} {
		if s.holds(l, p, now) {
			return l
		}
	}
	return nil
}

// end refills the budget as of the middle of the lockout. Nothing was charged around that
// time, so it does not matter if the clocks of the store and the replicas differ a little.
func (s *lockouts) end(l *Lockout, p *policy.Policy, now time.Time) {
	lasted := max(0, now.Sub(l.Since.Add(time.Second)))
	s.ended[l.Name] = ending{since: l.Since.Time, refilledAt: now.Add(-lasted / 2), until: now.Add(time.Minute + p.LongestRefill())}
}

// inForce returns the oldest first.
func (s *lockouts) inForce(p *policy.Policy, now time.Time) (all []*Lockout) {
	for _, some := range []map[string]*Lockout{s.stored, s.unstored} {
		for name, l := range some {
			if s.find(name, p, now) == l {
				all = append(all, l)
			}
		}
	}
	slices.SortFunc(all, func(a, b *Lockout) int { return cmp.Or(a.Since.Compare(b.Since.Time), cmp.Compare(a.ID, b.ID)) })
	return all
}

// Find returns the lockout that stops a write, or nil. It changes nothing.
func (t *Tracker) Find(m *policy.Match, w *policy.Write) *Lockout {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, _ := t.lookUp(m, w.At)
	if l == nil || l.Since.Time.Before(m.ResetAt) || isGrantedPast(m, l) {
		return nil
	}
	return l
}

// Check is Find for a write that may be charged. If the budget's last lockout was deleted, it
// sets the ResetAt that refills it. If a reset covers the write, it ends the lockout for all.
func (t *Tracker) Check(m *policy.Match, w *policy.Write) *Lockout {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, refilledAt := t.lookUp(m, w.At)
	switch {
	case l == nil && refilledAt.After(m.ResetAt):
		m.ResetAt = refilledAt
	case l == nil || isGrantedPast(m, l):
	case l.Since.Time.Before(m.ResetAt):
		t.of(l.Policy).end(l, m.Policy, w.At)
		t.changed()
	default:
		return l
	}
	return nil
}

// isGrantedPast reports whether a write has a grant that is newer than a lockout which it does not end.
func isGrantedPast(m *policy.Match, l *Lockout) bool {
	return m.Grant != nil && !slices.Contains(l.Grants, m.Grant.UID)
}

func (t *Tracker) lookUp(m *policy.Match, now time.Time) (_ *Lockout, refilledAt time.Time) {
	p, s := m.Policy, t.byPolicy[m.Policy.Name]
	if s == nil || len(s.stored)+len(s.unstored)+len(s.ended) == 0 {
		return nil, time.Time{}
	}
	name := nameOf(p.Name, idOf(p, m.WithoutGrant().Key))
	l := s.find(name, p, now)
	if l == nil && m.Grant != nil { // 0.2.0 locked out a grant's own budget
		l = s.find(nameOf(p.Name, idOf(p, m.Key)), p, now)
	}
	return l, s.ended[name].refilledAt
}

// Begin locks out the budget of a write that has gone over its limit. It returns nil if the
// write's grant lets it past the lockout that the budget has, or if there are too many.
func (t *Tracker) Begin(m *policy.Match, w *policy.Write) (_ *Lockout, tooMany bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p, s, l := m.Policy, t.of(m.Policy.Name), newLockout(m, w)
	if old := s.find(l.Name, p, w.At); old != nil && isGrantedPast(m, old) {
		return nil, false
	} else if old != nil {
		return old, false
	}
	if !s.hasRoomFor(l, p, w.At) {
		return nil, true
	}
	if last := s.ended[l.Name].since; !l.Since.After(last) {
		l.Since.Time = last.Add(time.Second)
	}
	l.DeletedSummary = t.Deletes.Summary(m, w)
	s.unstored[l.Name] = l
	t.changed()
	return l, false
}

func (s *lockouts) hasRoomFor(l *Lockout, p *policy.Policy, now time.Time) bool {
	if len(s.stored)+len(s.unstored) < MaxPerPolicy/2 {
		return true
	}
	all, own := 0, 0
	for _, some := range []map[string]*Lockout{s.stored, s.unstored} {
		for _, other := range some {
			if !s.holds(other, p, now) {
				continue
			}
			if all++; other.tenant() == l.tenant() {
				own++
			}
		}
	}
	return all < MaxPerPolicy/2 || all < MaxPerPolicy && own < tenantShare
}

// InForce returns the lockouts of a policy, predicted ones too, oldest first.
func (t *Tracker) InForce(p *policy.Policy, now time.Time) []*Lockout {
	if p.Lockout == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.of(p.Name).inForce(p, now)
}

// Count returns how many lockouts InForce has.
func (t *Tracker) Count(p *policy.Policy, now time.Time) int { return len(t.InForce(p, now)) }

// Status returns what a policy's status should list, given what it lists now.
func (t *Tracker) Status(p *policy.Policy, listed []v1alpha1.Lockout, now time.Time) (entries []v1alpha1.Lockout) {
	if p.Lockout == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.carryOver(p, listed, now)
	for _, l := range t.of(p.Name).inForce(p, now) {
		if (l.UID != "" || l.CarriedOver) && len(entries) < MaxPerPolicy {
			entries = append(entries, l.Entry())
		}
	}
	return entries
}

// carryOver takes in the entries of a status that name no object, as those of 0.2.0 do not.
func (t *Tracker) carryOver(p *policy.Policy, listed []v1alpha1.Lockout, now time.Time) {
	s := t.of(p.Name)
	for i := range listed {
		if listed[i].Name != "" {
			continue
		}
		if l := FromStatus(p, &listed[i]); s.find(l.Name, p, now) == nil && s.holds(l, p, now) {
			s.unstored[l.Name] = l
			t.changed()
		}
	}
}

// Load makes the tracker follow the stored lockouts. It keeps those that this replica has yet to
// store. A lockout that is gone while it was in force has been deleted by somebody, to refill its budget.
func (t *Tracker) Load(policies *policy.Snapshot, stored []*Lockout, listed map[*policy.Policy][]v1alpha1.Lockout, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	isFirst, before := t.byPolicy == nil, map[string]map[string]*Lockout{}
	for name, s := range t.byPolicy {
		before[name], s.stored = s.stored, map[string]*Lockout{}
		maps.DeleteFunc(s.ended, func(_ string, e ending) bool { return now.After(e.until) })
	}
	for _, l := range stored {
		if l.isGenuine(now) {
			t.of(l.Policy).stored[l.Name] = l
		}
	}
	for p, entries := range listed {
		t.carryOver(p, entries, now)
		for i := range entries {
			if s := t.of(p.Name); isFirst && entries[i].Name != "" && s.stored[entries[i].Name] == nil { // deleted while no replica ran
				s.end(FromStatus(p, &entries[i]), p, now)
			}
		}
	}
	for name, s := range t.byPolicy {
		p := policies.Named(name)
		if p == nil || p.Err != nil {
			if len(s.stored)+len(s.unstored) == 0 {
				delete(t.byPolicy, name)
			}
			continue
		}
		for _, l := range before[name] {
			if s.stored[l.Name] == nil && s.holds(l, p, now) {
				s.end(l, p, now)
			}
		}
		maps.DeleteFunc(s.unstored, func(name string, l *Lockout) bool { return s.find(name, p, now) != l })
	}
}

// Unstored returns the lockouts that this replica has yet to see stored.
func (t *Tracker) Unstored() (all []*Lockout) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.byPolicy {
		all = slices.AppendSeq(all, maps.Values(s.unstored))
	}
	return all
}

// Drop ends a lockout that is not stored, and keeps it from being carried over again.
func (t *Tracker) Drop(l *Lockout, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.of(l.Policy); s.unstored[l.Name] == l {
		if delete(s.unstored, l.Name); l.CarriedOver {
			s.ended[l.Name] = ending{since: l.Since.Time, until: now.Add(time.Hour)}
		}
	}
}

func (t *Tracker) changed() {
	if t.OnChange != nil {
		t.OnChange()
	}
}
