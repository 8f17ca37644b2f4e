package tally

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

const (
	reportInterval   = 10 * time.Second
	announceInterval = time.Minute
	maxTop           = 10

	// topMemory keeps last week's flood from hiding today's.
	topMemory = time.Hour
)

// A Report is counts that have been added to a status. They stay unreported
// until Commit, so a write that fails loses none.
type Report struct {
	tally     *Tally
	ledger    *ledger
	throttled int64
	offenders map[*offender]int64
	worst     Offence
}

// An Offence is the worst of the budgets that ran out since the last report.
type Offence struct {
	Budget   policy.Budget
	Override string
	Count    int64
}

// Unreported returns the policies that have counts to report.
func (t *Tally) Unreported() (policies []*policy.Policy) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for p, r := range t.Records() {
		if r.ledger.unreported > 0 {
			policies = append(policies, p)
		}
	}
	return policies
}

// HasNews reports whether a policy has counts to report, or a fault of its own.
func (t *Tally) HasNews(r *Record) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return r.ledger.unreported > 0 || len(t.faultsIn(r)) > 0
}

// ReportIfDue is Report, at most once in ten seconds.
func (t *Tally) ReportIfDue(uid types.UID, status *v1alpha1.PolicyStatus) *Report {
	return t.report(uid, status, reportInterval)
}

// Report adds a policy's unreported counts to its status, or returns nil if it has none.
func (t *Tally) Report(uid types.UID, status *v1alpha1.PolicyStatus) *Report {
	return t.report(uid, status, 0)
}

func (t *Tally) report(uid types.UID, status *v1alpha1.PolicyStatus, interval time.Duration) *Report {
	now := t.clock.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.record(uid)
	if r == nil || r.ledger.unreported == 0 || now.Sub(r.ledger.lastReport) < interval {
		return nil
	}
	report := &Report{tally: t, ledger: &r.ledger, throttled: r.ledger.unreported, offenders: map[*offender]int64{}}
	status.Throttled += report.throttled

	top := ranking{}
	for _, key := range status.TopThrottled {
		top.add(key, key.Count, key.LastTime.Time, now)
	}
	for _, o := range r.ledger.offenders {
		if o.unreported == 0 {
			continue
		}
		top.add(o.fields(), o.unreported, o.last, now)
		if o.unreported > report.worst.Count && !o.last.Before(r.ledger.lastReport) {
			report.worst = Offence{o.budget, o.override, o.unreported}
		}
	}
	status.TopThrottled = top.worst()

	// A budget that misses the list keeps its count here, and may make it later.
	listed := sets.New[v1alpha1.ThrottledKey]()
	for _, key := range status.TopThrottled {
		listed.Insert(identity(key))
	}
	for _, o := range r.ledger.offenders {
		if listed.Has(o.fields()) {
			report.offenders[o] = o.unreported
		}
	}
	return report
}

// Commit records that the status was stored. At most once a minute for each
// policy, it returns an offence to announce. A nil report has nothing to commit.
func (r *Report) Commit() *Offence {
	if r == nil {
		return nil
	}
	now := r.tally.clock.Now()
	r.tally.mu.Lock()
	defer r.tally.mu.Unlock()
	r.ledger.unreported -= r.throttled
	r.ledger.lastReport = now
	for o, count := range r.offenders {
		o.unreported -= count
	}
	if r.worst.Count == 0 || now.Sub(r.ledger.lastAnnounce) < announceInterval {
		return nil
	}
	r.ledger.lastAnnounce = now
	return &r.worst
}

// A ranking maps the identity of a key to the key with its count.
type ranking map[v1alpha1.ThrottledKey]v1alpha1.ThrottledKey

func (r ranking) add(key v1alpha1.ThrottledKey, count int64, last, now time.Time) {
	if now.Sub(last) > topMemory {
		return
	}
	id := identity(key)
	sum, ok := r[id]
	if !ok {
		sum = id
	}
	sum.Count += count
	if last.After(sum.LastTime.Time) {
		sum.LastTime = metav1.NewTime(last)
	}
	r[id] = sum
}

func (r ranking) worst() []v1alpha1.ThrottledKey {
	keys := slices.SortedFunc(maps.Values(r), func(a, b v1alpha1.ThrottledKey) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), b.LastTime.Compare(a.LastTime.Time))
	})
	return slices.Clone(keys[:min(len(keys), maxTop)])
}

func identity(key v1alpha1.ThrottledKey) v1alpha1.ThrottledKey {
	key.Count, key.LastTime = 0, metav1.Time{}
	return key
}
