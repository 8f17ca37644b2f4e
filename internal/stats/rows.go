package stats

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
)

const (
	maxRows = 16384
	// The use of a budget with a longer key is not followed. No real name comes near this.
	maxKeyBytes = 1024
)

// A sample is one or more writes of one user to one budget, at about one time.
type sample struct {
	Group, Key      string
	Budget          policy.Budget
	Override        string
	User, Namespace string
	At              time.Time

	Writes, Amount, Over int
	Held                 time.Duration
}

type rowID struct{ group, key string }

// A row is one budget.
type row struct {
	rowID
	budget   policy.Budget
	override string
	cursor   string
	// tenant is whose share of the table the row takes.
	tenant string

	use
	meter history.Meter
	// These are of this replica's own requests over the limit.
	lastOver             time.Time
	reported, unreported overCount
}

func (r *row) count(s *sample, p *policy.Policy) {
	if r.add(s, p.Period()); p.Guard == nil {
		r.meter.Add(p, r.budget, p.LimitUnder(r.override).Requests, history.Use{At: s.At, Writes: s.Writes, Amount: s.Amount, Over: s.Over, InPeriod: int(r.rate)})
	}
}

// cursorOf orders the budgets alike on every replica. Those that a namespace may know
// of are next to each other, and so are those of one user that span namespaces.
func cursorOf(p *policy.Policy, budget policy.Budget, key string) string {
	if namespace := namespaceOf(p, budget); namespace != "" {
		return hash(namespace) + hash("") + hash(p.BucketGroup+key)
	}
	return userPrefix(budget.Value(policy.PartUser)) + hash(p.BucketGroup+key)
}

// userPrefix starts the cursor of a user's budgets that span namespaces. Those of a
// service account stand among the budgets of its namespace.
func userPrefix(user string) string {
	home, _, _ := policy.ServiceAccount(user)
	return hash(home) + hash(user)
}

// namespaceOf returns "" for a budget that spans namespaces.
func namespaceOf(p *policy.Policy, budget policy.Budget) string {
	return cmp.Or(p.Namespace, budget.Value(policy.PartNamespace))
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// rowOf adds the row if there is none.
func (t *Table) rowOf(s *sample, p *policy.Policy) *row {
	id := rowID{s.Group, s.Key}
	if r := t.rows[id]; r != nil {
		return r
	}
	if len(t.rows) >= maxRows {
		t.makeRoom()
	}
	home, _, _ := policy.ServiceAccount(s.User)
	r := &row{rowID: id, budget: s.Budget, override: s.Override, cursor: cursorOf(p, s.Budget, s.Key), tenant: cmp.Or(p.Namespace, s.Namespace, home)}
	t.rows[id] = r
	t.byCursor.ReplaceOrInsert(r)
	return r
}

func (t *Table) remove(r *row) {
	delete(t.rows, r.rowID)
	t.byCursor.Delete(r)
	if totals := t.totalsOf(policy.UIDOf(r.group)); totals != nil {
		delete(totals.overRows, r)
	}
}

// policyOf returns nil for a budget whose policy is gone, or has been reshaped.
func (t *Table) policyOf(group string) *policy.Policy {
	if totals := t.totalsOf(policy.UIDOf(group)); totals != nil {
		if p := totals.policy.Load(); p.BucketGroup == group && p.Err == nil {
			return p
		}
	}
	return nil
}

// makeRoom frees an eighth of the table. The tenants take turns to keep a row, and each
// keeps first the budgets that are being throttled, and then those with the most use.
func (t *Table) makeRoom() {
	type candidate struct {
		*row
		weight int64
		turn   int
	}
	const throttledLead = 1 << 40
	now, candidates := t.now(), make([]candidate, 0, len(t.rows))
	for _, r := range t.rows {
		p := t.policyOf(r.group)
		if p == nil {
			t.remove(r)
			continue
		}
		r.advance(now, p.Period())
		weight := int64(r.peak()) + max(int64(r.over), r.reported.all+r.unreported.all)
		if now.Sub(r.lastOver) <= quietSpell {
			weight += throttledLead
		}
		candidates = append(candidates, candidate{row: r, weight: weight})
	}

	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.weight, a.weight), b.last.Compare(a.last)) })
	turns := map[string]int{}
	for i := range candidates {
		c := &candidates[i]
		turns[c.tenant]++
		c.turn = turns[c.tenant]
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.turn, b.turn), cmp.Compare(b.weight, a.weight)) })
	for _, c := range candidates[min(len(candidates), maxRows/8*7):] {
		t.remove(c.row)
		t.omitted++
	}
}

// A Row is a budget that is in use.
type Row struct {
	policy.Match
	Cursor  string
	Figures live.Budget
}

// Rows returns in order up to so many budgets, whose cursors come after one and start
// with one of some prefixes. It looks at no other row. With throttled, it leaves out those
// that have not lately been over their limit or held a write. The storage guard has no budgets.
func (t *Table) Rows(prefixes []string, after string, most int, throttled bool) (rows []Row) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	for _, prefix := range slices.Sorted(slices.Values(prefixes)) {
		t.byCursor.AscendGreaterOrEqual(&row{cursor: max(prefix, after)}, func(r *row) bool {
			if len(rows) == most || !strings.HasPrefix(r.cursor, prefix) {
				return false
			}
			if r.cursor == after || throttled && r.over == 0 && r.held == 0 {
				return true
			}
			after = r.cursor // one prefix can be within another
			if p := t.policyOf(r.group); p != nil && p.Guard == nil && p.HasOverride(r.override) {
				if f := r.figures(now, p.Period()); f.Over > 0 || f.HeldSeconds > 0 || !throttled && f.Peak > 0 {
					rows = append(rows, Row{policy.Match{Policy: p, Budget: r.budget, Override: r.override, Limit: p.LimitUnder(r.override), Key: r.key}, r.cursor, f})
				}
			}
			return true
		})
	}
	return rows
}

// HasSeen reports whether the history or some budget names a user. Each keeps only so many names.
func (t *Table) HasSeen(user string) bool {
	for _, h := range t.histories() {
		if slices.ContainsFunc(h.Flows(), func(f history.Flow) bool { return f.Writer == user }) {
			return true
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.rows {
		if r.budget.Value(policy.PartUser) == user || slices.ContainsFunc(r.writers, func(w writer) bool { return w.user == user }) {
			return true
		}
	}
	return false
}

// Coverage returns since when the table has been counting, and how many budgets it has had no room for.
func (t *Table) Coverage() (since time.Time, omitted int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.since, t.omitted
}
