package history

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"sluice.dev/sluice/internal/policy"
)

const (
	// namedDemands is how many budgets under one limit keep their names. A policy can have only 32 overrides.
	namedDemands = 48
	// maxDemands bounds those of all policies in a stored history.
	maxDemands = 1536

	// Each week's demands are kept apart, so that a high one does not hide those that follow it, and then expire.
	week = 7 * 24 * time.Hour
)

// A Pattern says how a budget's writes came. A later one in this list outweighs an earlier one.
type Pattern int

// The patterns.
const (
	// Burst means that they were never faster than the limit for long.
	Burst Pattern = iota
	// Steady means that they were.
	Steady
	// Flood is a demand that goes on, and is too fast to be a rate that anybody needs.
	Flood
	// Loop means that one object was rewritten, or one owner's objects were replaced, over and over.
	Loop
)

// IsRunaway reports whether the limit is there to stop such writes.
func (p Pattern) IsRunaway() bool { return p >= Flood }

// A Demand is the most that one budget was asked for. Its amounts are in requests, KiB or losses.
type Demand struct {
	// Group is the policy's BucketGroup.
	Group    string        `json:"group"`
	Override string        `json:"override,omitempty"`
	Budget   policy.Budget `json:"budget,omitempty"`
	// Folded is set in place of Budget, if this is the most of at least so many budgets.
	Folded int `json:"folded,omitempty"`
	// At is the time of the last write.
	At time.Time `json:"at"`

	// Peak is the most in any one period.
	Peak int `json:"peak"`
	// Backlog is the burst that a token bucket would have needed, at a rate of Limit in a period.
	Backlog int     `json:"backlog"`
	Limit   int     `json:"limit"`
	Over    bool    `json:"over,omitempty"`
	Pattern Pattern `json:"pattern,omitempty"`
}

// ID is the same for two demands of one budget, unless only one of them is a runaway.
func (d *Demand) ID() string {
	return d.Group + policy.KeyOf(d.Override, d.Budget) + strconv.FormatBool(d.Folded > 0) + strconv.FormatBool(d.Pattern.IsRunaway())
}

func (d *Demand) week() string { return strconv.FormatInt(d.At.Truncate(week).Unix(), 10) }

func (d *Demand) raiseTo(other *Demand) {
	d.Peak, d.Backlog, d.Limit = max(d.Peak, other.Peak), max(d.Backlog, other.Backlog), max(d.Limit, other.Limit)
	d.Over, d.Pattern, d.Folded = d.Over || other.Over, max(d.Pattern, other.Pattern), max(d.Folded, other.Folded)
	if other.At.After(d.At) {
		d.At = other.At
	}
}

// MergeDemands returns one demand for each budget, or with weekly for each of its weeks.
// It does no harm if a demand is given twice.
func MergeDemands(demands []Demand, weekly bool) (merged []Demand) {
	index := map[string]int{}
	for _, d := range demands {
		id := d.ID()
		if weekly {
			id += d.week()
		}
		if i, ok := index[id]; ok {
			merged[i].raiseTo(&d)
		} else {
			index[id], merged = len(merged), append(merged, d)
		}
	}
	return merged
}

// FoldDemands keeps the highest demands under each limit, and folds the rest. If there are still
// more than so many, it leaves out whole policies, and first those that nobody was over.
func FoldDemands(demands []Demand, most int) (kept []Demand, cut bool) {
	demands = slices.Clone(demands)
	slices.SortStableFunc(demands, func(a, b Demand) int {
		return cmp.Or(compareTrueFirst(a.Over, b.Over), cmp.Compare(b.Backlog, a.Backlog), cmp.Compare(b.Peak, a.Peak))
	})
	for _, ofPolicy := range groupBy(demands, func(d *Demand) string { return d.Group }) {
		var folded []Demand
		for _, alike := range groupBy(ofPolicy, func(d *Demand) string { return d.week() + strconv.FormatBool(d.Pattern.IsRunaway()) + d.Override }) {
			folded = append(folded, foldAlike(alike, min(namedDemands, most/32))...)
		}
		if len(kept)+len(folded) <= most {
			kept = append(kept, folded...)
		} else {
			cut = true
		}
	}
	return kept, cut
}

// foldAlike lets the users take turns to keep a name, because one user can have any number of budgets.
func foldAlike(demands []Demand, named int) (kept []Demand) {
	rest := Demand{Group: demands[0].Group, Override: demands[0].Override}
	add := func(d *Demand) {
		count := rest.Folded + max(1, d.Folded)
		rest.raiseTo(d)
		rest.Folded = count
	}
	users := groupBy(demands, func(d *Demand) string { return d.Budget.Value(policy.PartUser) })
	for turn := 0; len(users) > 0; turn++ {
		for _, own := range users {
			if d := &own[turn]; len(kept) < named && d.Folded == 0 {
				kept = append(kept, *d)
			} else {
				add(d)
			}
		}
		users = slices.DeleteFunc(users, func(own []Demand) bool { return len(own) == turn+1 })
	}
	if rest.Folded > 0 {
		kept = append(kept, rest)
	}
	return kept
}

// groupBy keeps the order, within each group and of the groups' first members.
func groupBy(demands []Demand, keyOf func(*Demand) string) (groups [][]Demand) {
	index := map[string]int{}
	for _, d := range demands {
		key := keyOf(&d)
		if _, ok := index[key]; !ok {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], d)
	}
	return groups
}

func compareTrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
