package tally

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

const (
	// maxOffenders bounds the budgets that are followed, over all policies.
	maxOffenders = 16384

	// A budget that has not been over its limit for so long is logged anew.
	quietSpell = time.Minute

	// A flood of identities gets this many lines, and then one a second.
	logBurst      = 50
	logsPerSecond = 1
)

// A ledger holds the counts that are not yet in a policy's status.
type ledger struct {
	unreported int64
	offenders  map[string]*offender // by the key of the budget

	lastReport   time.Time
	lastAnnounce time.Time
}

type offender struct {
	budget     policy.Budget
	override   string
	total      int64 // since it has been followed
	unreported int64 // not yet in topThrottled
	last       time.Time
}

func (o *offender) fields() v1alpha1.ThrottledKey {
	key := o.budget.Fields()
	key.Override = o.override
	return key
}

func (t *Tally) noteOffence(r *Record, m *policy.Match) {
	budget := m.Budget.Shortened()
	if started, unlogged := t.count(r, budget, m.Override); started {
		t.log.Info("Throttling started", "policy", m.Policy.Key(), "mode", m.Policy.Mode,
			"budget", budget.Describe(m.Policy)+policy.DescribeOverride(m.Override), "limit", m.Rate(), "skippedLines", unlogged)
	}
}

// count reports whether to log that throttling has started, and how many such
// lines were left out before this one.
func (t *Tally) count(r *Record, budget policy.Budget, override string) (log bool, unlogged int) {
	var space [256]byte
	now, key := t.clock.Now(), append(budget.AppendKey(space[:0]), override...)
	t.mu.Lock()
	defer t.mu.Unlock()

	o := r.ledger.offenders[string(key)]
	if o == nil {
		if t.offenders >= maxOffenders {
			t.dropLesserHalf(now)
		}
		if r.ledger.offenders == nil {
			r.ledger.offenders = map[string]*offender{}
		}
		o = &offender{budget: budget, override: override}
		r.ledger.offenders[string(key)] = o
		t.offenders++
	}
	started := now.Sub(o.last) > quietSpell
	r.ledger.unreported++
	o.total++
	o.unreported++
	o.last = now

	switch {
	case !started:
		return false, 0
	case !t.logBudget.AllowN(now, 1):
		t.unlogged++
		return false, 0
	}
	unlogged, t.unlogged = t.unlogged, 0
	return true, unlogged
}

// dropLesserHalf forgets the offenders that have stopped, then those with the
// lowest counts. That can make a count too low but never too high, and the worst
// offender stays.
func (t *Tally) dropLesserHalf(now time.Time) {
	type ranked struct {
		ledger *ledger
		key    string
		weight int64
	}
	all := make([]ranked, 0, t.offenders)
	for _, r := range *t.records.Load() {
		for key, o := range r.ledger.offenders {
			weight := o.total
			if now.Sub(o.last) > quietSpell {
				weight = 0
			}
			all = append(all, ranked{&r.ledger, key, weight})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Compare(a.weight, b.weight) })
	for _, lesser := range all[:len(all)/2] {
		if delete(lesser.ledger.offenders, lesser.key); len(lesser.ledger.offenders) == 0 {
			lesser.ledger.offenders = nil
		}
	}
	t.offenders = len(all) - len(all)/2
}
