package replay

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
)

const (
	// maxBudgets bounds the budgets that are followed, over all policies.
	maxBudgets = 50_000

	// A timeline has up to so many columns, which widen as the log goes on.
	columns = 32

	// A peak is exact up to so many requests. Past that, requests that are
	// within this fraction of a period of each other count as simultaneous.
	peakPrecision = 1024
)

// usage is what each policy and each of its budgets has been asked for.
type usage struct {
	start   time.Time
	column  time.Duration
	totals  map[*policy.Policy]*counts
	budgets map[budgetID]*budgetUsage
	dropped int
}

type budgetID struct {
	policy   *policy.Policy
	budget   string // as a key
	override string
}

type counts struct {
	Requests int `json:"requests"`
	Refused  int `json:"refused"`

	// Peak is the most requests of one budget in any span of one period. Under a policy in bytes it is in KiB.
	Peak int `json:"peak"`
	// DistinctPeak leaves out the retries of writes that Sluice refused when the log was taken.
	DistinctPeak int `json:"distinctPeak"`
}

type budgetUsage struct {
	id     budgetID
	budget policy.Budget
	counts
	meter    history.Meter
	order    int
	timeline [columns]uint32

	recent   []batch // the last period's requests, oldest first
	inRecent cost
}

type batch struct {
	first, last time.Duration // since the start
	cost        cost
}

// A cost is that of some requests, with and without the retries among them.
type cost struct{ all, distinct int }

func (c cost) plus(d cost) cost  { return cost{c.all + d.all, c.distinct + d.distinct} }
func (c cost) minus(d cost) cost { return cost{c.all - d.all, c.distinct - d.distinct} }

func newUsage() *usage {
	return &usage{column: time.Second, totals: map[*policy.Policy]*counts{}, budgets: map[budgetID]*budgetUsage{}}
}

func (u *usage) add(m *admission.Charge, now time.Time, retry bool) {
	if u.start.IsZero() {
		u.start = now
	}
	elapsed := now.Sub(u.start)
	for elapsed/u.column >= columns {
		u.widenColumns()
	}

	var space [256]byte
	budget := m.Budget.Shortened()
	id := budgetID{m.Policy, string(budget.AppendKey(space[:0])), m.Override}
	b := u.budgets[id]
	if b == nil {
		if len(u.budgets) >= maxBudgets {
			u.dropLeastUsedHalf()
		}
		b = &budgetUsage{id: id, budget: budget, order: len(u.budgets) + u.dropped}
		u.budgets[id] = b
	}
	b.timeline[elapsed/u.column]++
	asked := cost{m.Cost, m.Cost}
	if retry {
		asked.distinct = 0
	}
	inPeriod := b.slide(elapsed, m.Policy.Period(), asked)
	use := history.Use{At: now, Writes: 1, Amount: asked.distinct, InPeriod: inPeriod.distinct}
	if m.Throttled() {
		use.Over = 1
	}
	b.meter.Add(m.Policy, b.budget, m.Limit.Requests, use)

	if u.totals[m.Policy] == nil {
		u.totals[m.Policy] = &counts{}
	}
	for _, c := range [...]*counts{&b.counts, u.totals[m.Policy]} {
		c.Requests++
		c.Peak, c.DistinctPeak = max(c.Peak, inPeriod.all), max(c.DistinctPeak, inPeriod.distinct)
		if m.Throttled() {
			c.Refused++
		}
	}
}

// slide adds a request, and returns the cost of the period that ends with it.
func (b *budgetUsage) slide(now, period time.Duration, asked cost) cost {
	for len(b.recent) > 0 && now-b.recent[0].last >= period {
		b.inRecent = b.inRecent.minus(b.recent[0].cost)
		b.recent = b.recent[1:]
	}
	if n := len(b.recent); n < peakPrecision || now-b.recent[n-1].first >= period/peakPrecision {
		b.recent = append(b.recent, batch{first: now})
	}
	latest := &b.recent[len(b.recent)-1]
	latest.last = now
	latest.cost, b.inRecent = latest.cost.plus(asked), b.inRecent.plus(asked)
	return b.inRecent
}

func (u *usage) widenColumns() {
	u.column *= 2
	for _, b := range u.budgets {
		var wider [columns]uint32
		for i, n := range b.timeline {
			wider[i/2] += n
		}
		b.timeline = wider
	}
}

func (u *usage) worstFirst() []*budgetUsage {
	return slices.SortedFunc(maps.Values(u.budgets), func(a, b *budgetUsage) int {
		return cmp.Or(cmp.Compare(b.Refused, a.Refused), cmp.Compare(b.Peak, a.Peak), cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.order, b.order))
	})
}

func (u *usage) dropLeastUsedHalf() {
	for _, b := range u.worstFirst()[maxBudgets/2:] {
		delete(u.budgets, b.id)
		u.dropped++
	}
}
