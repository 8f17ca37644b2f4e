// Package usage follows what passes through each budget, under its limit too, in
// bounded memory. Replicas that share a store also share what they see.
package usage

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sort"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
)

const (
	maxBudgets = 16384
	// A budget with a longer key is not followed. No real name comes near this.
	maxKeyBytes = 1024
)

// A sample is one or more writes of one user to one budget, at about one time.
type sample struct {
	Group, Key string
	Budget     policy.Budget
	Override   string
	User       string
	At         time.Time

	Amount, Over int
	Held         time.Duration
}

type budgetID struct{ group, key string }

type entry struct {
	cursor   string
	budget   policy.Budget
	override string
	history
}

// A Table is safe for concurrent use.
type Table struct {
	policies func() *policy.Snapshot
	clock    clock.PassiveClock
	since    time.Time

	mu      sync.Mutex
	entries map[budgetID]*entry
	omitted int
	outbox  *outbox // nil unless the table is shared
}

// NewTable returns a table that counts from now.
func NewTable(policies func() *policy.Snapshot, clock clock.PassiveClock) *Table {
	return &Table{policies: policies, clock: clock, since: clock.Now(), entries: map[budgetID]*entry{}}
}

// Observe counts a decision. It allocates nothing for a budget that it knows.
func (t *Table) Observe(w *policy.Write, d *admission.Decision) {
	if len(d.Charges) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range d.Charges {
		c := &d.Charges[i]
		s := sample{Group: c.Policy.BucketGroup, Key: c.Key, Budget: c.Budget, Override: c.Override, User: display.Shorten(w.User), At: w.At}
		if c.Throttled() {
			s.Over = 1
		}
		// A write that is refused will be tried again, and must count only once.
		if d.Refusal == nil {
			s.Amount = c.Cost
		}
		if d.Refusal == nil && c.Policy.Enforces() {
			s.Held = c.Verdict.Delay
		}
		switch {
		case s.Amount+s.Over == 0:
		case len(s.Key) > maxKeyBytes:
			t.omitted++
		case t.outbox == nil:
			t.add(&s, c.Policy)
		case !t.outbox.add(&s):
			t.omitted++
		}
	}
}

func (t *Table) add(s *sample, p *policy.Policy) {
	id := budgetID{s.Group, s.Key}
	e := t.entries[id]
	if e == nil {
		if len(t.entries) >= maxBudgets {
			t.makeRoom()
		}
		sum := sha256.Sum256([]byte(s.Group + s.Key))
		e = &entry{cursor: hex.EncodeToString(sum[:12]), budget: s.Budget, override: s.Override}
		t.entries[id] = e
	}
	e.add(s, p.Period(), e.budget.Value(policy.PartUser) == "")
}

// policyOf returns nil for a budget whose policy is gone, or has been reshaped.
func (t *Table) policyOf(group string) *policy.Policy {
	if p := t.policies().FindAny(policy.UIDOf(group)); p != nil && p.BucketGroup == group && p.Err == nil {
		return p
	}
	return nil
}

// makeRoom frees an eighth of the table. It keeps the highest peaks of each cluster
// policy and each namespace in turn, so that none can push out another's.
func (t *Table) makeRoom() {
	now, byHolder := t.now(), map[string][]budgetID{}
	for id, e := range t.entries {
		p := t.policyOf(id.group)
		if p != nil {
			e.advance(now, p.Period())
		}
		if p == nil || e.peak() == 0 && now.Sub(e.last) > idleSpell {
			delete(t.entries, id)
			continue
		}
		holder := cmp.Or(p.Namespace, "/"+p.Name)
		byHolder[holder] = append(byHolder[holder], id)
	}

	const keep = maxBudgets / 8 * 7
	share := sort.Search(keep+1, func(share int) (tooMany bool) {
		kept := 0
		for _, ids := range byHolder {
			kept += min(len(ids), share)
		}
		return kept > keep
	}) - 1
	for _, ids := range byHolder {
		if len(ids) <= share {
			continue
		}
		slices.SortFunc(ids, func(a, b budgetID) int {
			x, y := t.entries[a], t.entries[b]
			return cmp.Or(cmp.Compare(y.peak()+y.over, x.peak()+x.over), y.last.Compare(x.last))
		})
		for _, id := range ids[share:] {
			delete(t.entries, id)
			t.omitted++
		}
	}
}

// A Row is a budget that is in use.
type Row struct {
	policy.Match
	// Cursor orders the rows alike on every replica.
	Cursor  string
	Figures live.Budget
}

// Rows returns in order up to so many of the wanted budgets that come after a cursor.
func (t *Table) Rows(after string, most int, wanted func(*policy.Match) bool, throttled bool) (rows []Row) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	for id, e := range t.entries {
		if e.cursor <= after || len(rows) == most && e.cursor > rows[most-1].Cursor {
			continue
		}
		p := t.policyOf(id.group)
		if p == nil || !p.HasOverride(e.override) {
			continue
		}
		row := Row{Match: policy.Match{Policy: p, Budget: e.budget, Override: e.override, Limit: p.LimitUnder(e.override), Key: id.key}, Cursor: e.cursor}
		if !wanted(&row.Match) {
			continue
		}
		e.describe(&row.Figures, now, p.Period())
		if f := &row.Figures; f.Over > 0 || f.HeldSeconds > 0 || !throttled && f.Peak > 0 {
			i, _ := slices.BinarySearchFunc(rows, row.Cursor, func(r Row, cursor string) int { return cmp.Compare(r.Cursor, cursor) })
			rows = slices.Insert(rows, i, row)
			rows = rows[:min(len(rows), most)]
		}
	}
	return rows
}

// Coverage returns since when the table has been counting, and how many budgets it has had no room for.
func (t *Table) Coverage() (since time.Time, omitted int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.since, t.omitted
}
