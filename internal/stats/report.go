package stats

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

const (
	// These are the CRD's bounds on topThrottled and lastReports.
	maxTop     = 10
	maxReports = 16

	// topRetention keeps last week's flood from hiding today's.
	topRetention  = time.Hour
	eventInterval = time.Minute
)

// An overCount is some requests that were over a limit, and how many of them were refused.
type overCount struct{ all, refused int64 }

func (c overCount) plus(d overCount) overCount {
	return overCount{c.all + d.all, c.refused + d.refused}
}

// reportState is what a policy's status has yet to get from this replica.
type reportState struct {
	unreported overCount
	overRows   map[*row]struct{} // those with unreported requests
	faults     []v1alpha1.PolicyFault

	pending               *CountReport // until a status is known to have it
	sequence              int64
	lastReport, lastEvent time.Time
}

func (s *reportState) countOver(r *row, now time.Time, refused bool) {
	if s.overRows == nil {
		s.overRows = map[*row]struct{}{}
	}
	if now.Sub(r.lastOver) > topRetention {
		r.reported, r.unreported = overCount{}, overCount{}
	}
	s.overRows[r], r.lastOver = struct{}{}, now
	one := overCount{all: 1}
	if refused {
		one.refused = 1
	}
	s.unreported, r.unreported = s.unreported.plus(one), r.unreported.plus(one)
}

func (s *reportState) isDue(now time.Time, interval time.Duration) bool {
	return s.pending != nil || (s.unreported.all > 0 || len(s.faults) > 0) && now.Sub(s.lastReport) >= interval
}

// A CountReport is an addition to a policy's counts and faults. It is immutable.
type CountReport struct {
	sequence  int64
	at        time.Time
	throttled overCount
	keys      []v1alpha1.ThrottledKey
	worst     *Offender
	faults    []v1alpha1.PolicyFault
}

// An Offender is the budget that was over its limit most often in one report.
type Offender struct {
	Budget   policy.Budget
	Override string
	Count    int64
}

// AddTo adds a replica's report to a status, unless the status has it already. A write
// can commit although its client sees a failure.
func (r *CountReport) AddTo(status *v1alpha1.PolicyStatus, replica string) {
	own := v1alpha1.ReportID{Replica: replica, Sequence: r.sequence}
	if slices.Contains(status.LastReports, own) {
		return
	}
	reports := append(slices.DeleteFunc(status.LastReports, func(last v1alpha1.ReportID) bool { return last.Replica == replica }), own)
	status.LastReports = reports[max(0, len(reports)-maxReports):]
	status.Throttled, status.Refused = status.Throttled+r.throttled.all, status.Refused+r.throttled.refused
	status.TopThrottled = top(slices.Concat(status.TopThrottled, r.keys), r.at)
	for _, f := range r.faults {
		status.Faults = withFault(status.Faults, f)
	}
}

// Due returns the policies that have a report to make, if they make one in each interval.
func (t *Table) Due(interval time.Duration) (policies []*policy.Policy) {
	now := t.clock.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	for p, totals := range t.Totals() {
		if totals.isDue(now, interval) {
			policies = append(policies, p)
		}
	}
	return policies
}

// Report returns what a replica should add to a status, or nil if nothing is due.
// It returns the same report until Commit.
func (t *Table) Report(uid types.UID, status *v1alpha1.PolicyStatus, replica string, interval time.Duration) *CountReport {
	now, totals := t.clock.Now(), t.totalsOf(uid)
	t.mu.Lock()
	defer t.mu.Unlock()
	if totals == nil || !totals.isDue(now, interval) {
		return nil
	}
	if totals.pending == nil {
		totals.pending = totals.newReport(status, replica, now)
	}
	return totals.pending
}

func (s *reportState) newReport(status *v1alpha1.PolicyStatus, replica string, now time.Time) *CountReport {
	isCurrent := slices.Contains(status.LastReports, v1alpha1.ReportID{Replica: replica, Sequence: s.sequence})
	s.sequence++
	report, keys := &CountReport{sequence: s.sequence, at: now, throttled: s.unreported, faults: s.faults}, slices.Clone(status.TopThrottled)
	for r := range s.overRows {
		if (report.worst == nil || r.unreported.all > report.worst.Count) && !r.lastOver.Before(s.lastReport) {
			report.worst = &Offender{r.budget.Shortened(), r.override, r.unreported.all}
		}
		// The status forgets the count of a budget that drops off its list.
		if r.reported.all > 0 && isCurrent && !lists(status.TopThrottled, r.throttledKey()) {
			r.unreported, r.reported = r.unreported.plus(r.reported), overCount{}
		}
		keys = append(keys, r.throttledKey())
	}

	// A budget that misses the list keeps its count here, and may make it later.
	keys = top(keys, now)
	for r := range s.overRows {
		if key := r.throttledKey(); lists(keys, key) {
			report.keys = append(report.keys, key)
			r.reported, r.unreported = r.reported.plus(r.unreported), overCount{}
			delete(s.overRows, r)
		}
	}
	s.unreported, s.faults, s.lastReport = overCount{}, nil, now
	return report
}

// Commit records that a policy's status has its last Report. At most once a minute, it
// returns an offender to name in an Event.
func (t *Table) Commit(uid types.UID) (worst *Offender) {
	now, totals := t.clock.Now(), t.totalsOf(uid)
	t.mu.Lock()
	defer t.mu.Unlock()
	if totals == nil || totals.pending == nil {
		return nil
	}
	if totals.pending.worst != nil && now.Sub(totals.lastEvent) >= eventInterval {
		worst, totals.lastEvent = totals.pending.worst, now
	}
	totals.pending = nil
	return worst
}

func (r *row) throttledKey() v1alpha1.ThrottledKey {
	key := r.budget.Shortened().Fields()
	key.Override, key.Count, key.Refused, key.LastTime = r.override, r.unreported.all, r.unreported.refused, metav1.NewTime(r.lastOver)
	return key
}

// top adds up the keys of each budget, and returns the worst.
func top(keys []v1alpha1.ThrottledKey, now time.Time) []v1alpha1.ThrottledKey {
	sums := map[v1alpha1.ThrottledKey]v1alpha1.ThrottledKey{}
	for _, key := range keys {
		if now.Sub(key.LastTime.Time) > topRetention {
			continue
		}
		sum := sums[identity(key)]
		key.Count, key.Refused = key.Count+sum.Count, key.Refused+sum.Refused
		if key.LastTime.Before(&sum.LastTime) {
			key.LastTime = sum.LastTime
		}
		sums[identity(key)] = key
	}
	keys = slices.SortedFunc(maps.Values(sums), func(a, b v1alpha1.ThrottledKey) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), b.LastTime.Compare(a.LastTime.Time))
	})
	return slices.Clone(keys[:min(len(keys), maxTop)])
}

func lists(keys []v1alpha1.ThrottledKey, key v1alpha1.ThrottledKey) bool {
	return slices.ContainsFunc(keys, func(listed v1alpha1.ThrottledKey) bool { return identity(listed) == identity(key) })
}

func identity(key v1alpha1.ThrottledKey) v1alpha1.ThrottledKey {
	key.Count, key.Refused, key.LastTime = 0, 0, metav1.Time{}
	return key
}
