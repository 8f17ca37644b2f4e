package replay

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/auditlog"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
)

// A Report is the result of a replay.
type Report struct {
	Events int `json:"events"`
	Writes int `json:"writes"`
	// Retries are the writes that repeat one which Sluice refused when the log was taken.
	Retries int `json:"retries"`
	// CutShort are the events that a cloud or the API server truncated.
	CutShort int                   `json:"cutShort"`
	Skipped  map[auditlog.Skip]int `json:"skipped"`

	// From and To are the first and the last write. A timeline starts at From.
	From          time.Time `json:"from,omitzero"`
	To            time.Time `json:"to,omitzero"`
	ColumnSeconds int       `json:"timelineColumnSeconds"`

	Policies []*PolicyReport `json:"policies"`
	Notes    []string        `json:"notes"`

	// Caveats are the notes that say what the logs lacked.
	Caveats []string `json:"-"`
	// Logged is the time from From to To, but no more than the hours in which the logs have any event.
	Logged time.Duration `json:"-"`
	// History is set if Options.Record is.
	History history.History `json:"-"`
	// Top is how many budgets of each policy the table shows, or zero for all.
	Top int `json:"-"`
}

// A PolicyReport is what one policy was asked for.
type PolicyReport struct {
	Policy string `json:"policy"`
	// PeakUnit is KiB for a policy in bytes.
	PeakUnit v1alpha1.Unit `json:"peakUnit,omitempty"`
	counts
	Budgets []BudgetReport `json:"budgets"`

	// Incomplete marks a policy whose peaks may be too low, because the log lacks what it matches or counts by.
	Incomplete bool             `json:"-"`
	Demands    []history.Demand `json:"-"`

	policy *policy.Policy
}

// A BudgetReport is what one budget was asked for.
type BudgetReport struct {
	User      string `json:"user,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Resource  string `json:"resource,omitempty"`
	Name      string `json:"name,omitempty"`
	Values    string `json:"values,omitempty"`
	Override  string `json:"override,omitempty"`
	counts
	Timeline []uint32 `json:"timeline"`

	Budget policy.Budget `json:"-"`
}

func (r *replay) report() *Report {
	u := r.usage
	out := &Report{
		Events: r.events, Writes: r.writes, Retries: r.retried, CutShort: r.gaps.Trimmed + r.gaps.Lost, Skipped: r.skipped, From: u.start.UTC(), To: r.now.UTC(),
		ColumnSeconds: int(u.column / time.Second), Caveats: r.notes(), History: r.timeline.history(),
	}
	out.Logged = min(out.To.Sub(out.From), time.Duration(r.hours.Len())*time.Hour)
	out.Notes = append([]string{"A refused client retries, slows down or gives up. The log shows only what it did at the time."}, out.Caveats...)
	byPolicy := map[*policy.Policy]*PolicyReport{}
	for _, p := range r.policies.Policies() {
		byPolicy[p] = &PolicyReport{Policy: p.Key(), Budgets: []BudgetReport{}, Incomplete: r.isIncomplete(p), policy: p}
		if p.InBytes() {
			byPolicy[p].PeakUnit = v1alpha1.UnitKiB
		}
		if total := u.totals[p]; total != nil {
			byPolicy[p].counts = *total
		}
		out.Policies = append(out.Policies, byPolicy[p])
	}
	used := r.now.Sub(u.start)/u.column + 1
	for _, b := range u.worstFirst() {
		key, p := b.budget.Fields(), byPolicy[b.id.policy]
		p.Budgets = append(p.Budgets, BudgetReport{key.User, key.Namespace, key.Resource, key.Name, key.Values, b.id.override, b.counts, b.timeline[:used], b.budget})
		p.Demands = b.meter.AppendDemands(p.Demands, history.Demand{Group: p.policy.BucketGroup, Override: b.id.override, Budget: b.budget}, time.Time{})
	}
	return out
}

// Describe implements cli.Result.
func (r *Report) Describe(t *cli.Table) {
	t.Line(fmt.Sprintf("Events: %d. Writes replayed: %d.", r.Events, r.Writes))
	if r.Writes > 0 {
		t.Line(fmt.Sprintf("From %s to %s. A column of a timeline is %s.",
			r.From.Format(time.RFC3339), r.To.Format(time.RFC3339), display.Duration(time.Duration(r.ColumnSeconds)*time.Second)))
	}
	var skipped []string
	for _, reason := range slices.Sorted(maps.Keys(r.Skipped)) {
		skipped = append(skipped, fmt.Sprintf("%s %d", reason, r.Skipped[reason]))
	}
	if len(skipped) > 0 {
		t.Line("Skipped:", strings.Join(skipped, ", ")+".")
	}
	for _, p := range r.Policies {
		t.Line()
		p.describe(t, r.Top)
	}
	t.Line()
	for _, note := range r.Notes {
		t.Line("Note:", note)
	}
}

func (p *PolicyReport) describe(t *cli.Table, top int) {
	spec := &p.policy.Spec
	t.Line(fmt.Sprintf("%s (%s, %s per %s): requests %d, refused %d, peak %s in one %[4]s",
		p.policy, spec.Algorithm, p.policy.Amount(p.policy.Limit().Requests), spec.Period, p.Requests, p.Refused, p.peak(p.counts)))
	if len(p.Budgets) > 0 {
		t.Row("  REQUESTS", "REFUSED", "PEAK", "TIMELINE", "BUDGET")
	}
	for i, b := range p.Budgets {
		if i == top && top > 0 {
			t.Line(fmt.Sprintf("  and %d more: see --top", len(p.Budgets)-top))
			break
		}
		who := b.Budget.Describe(p.policy)
		if b.Override != "" {
			who += " (override " + b.Override + ")"
		}
		t.Row("  "+strconv.Itoa(b.Requests), strconv.Itoa(b.Refused), p.peak(b.counts), sparkline(b.Timeline), who)
	}
}

// peak returns the peak without retries, and also the peak with them if that differs.
func (p *PolicyReport) peak(c counts) string {
	if c.Peak == c.DistinctPeak {
		return p.policy.Amount(c.Peak)
	}
	return fmt.Sprintf("%s (%s with retries)", p.policy.Amount(c.DistinctPeak), p.policy.Amount(c.Peak))
}

// sparkline draws counts to the scale of the largest, with a dot for none.
func sparkline(counts []uint32) string {
	marks, most := []rune("·▁▂▃▄▅▆▇█"), int(slices.Max(counts))
	var line strings.Builder
	for _, n := range counts {
		line.WriteRune(marks[(int(n)*(len(marks)-1)+most-1)/most])
	}
	return line.String()
}
