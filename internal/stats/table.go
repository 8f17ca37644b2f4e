// Package stats keeps the one table of use and refusals: what each policy has decided,
// what has passed through each budget, and the history of who wrote what. The status, the
// commands' questions, Events and metrics all read it. Replicas that share a store also
// share what they see. An Archive saves the history.
//
// The table is bounded, and no tenant can push another's rows out of it. One mutex
// guards the rows and all that is not yet reported. A policy's totals are atomic.
package stats

import (
	"crypto/rand"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/btree"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
)

const (
	// A budget that has not been over its limit for so long is logged anew.
	quietSpell = time.Minute
	// A flood of identities gets this many lines in the log, and then one a second.
	logBurst = 50
)

// Totals are what this process has seen of one policy, over all its generations.
type Totals struct {
	// Admitted counts the requests that the policy let pass and was charged for.
	Admitted atomic.Int64
	// Refused, Warned and Audited count the requests over the limit, by mode.
	Refused, Warned, Audited atomic.Int64
	// KiB adds up what the admitted requests have cost, under a policy in bytes.
	KiB atomic.Int64
	// Failures counts the requests on which a condition failed or was too costly.
	Failures atomic.Int64
	// Evicted counts the buckets that the policy has had to give up.
	Evicted atomic.Int64

	policy atomic.Pointer[policy.Policy]
	reportState
}

// A Table is safe for concurrent use.
type Table struct {
	clock  clock.PassiveClock
	log    logr.Logger
	since  time.Time
	totals atomic.Pointer[map[types.UID]*Totals] // replaced, never changed

	mu       sync.Mutex
	rows     map[rowID]*row
	byCursor *btree.BTreeG[*row]
	omitted  int     // how many budgets there was no room to follow
	outbox   *outbox // nil unless the table is shared
	notices  map[string]*notice
	logLines *rate.Limiter
	unlogged int
	parts
}

// NewTable returns a table that tracks no policy yet.
func NewTable(clock clock.PassiveClock, log logr.Logger) *Table {
	t := &Table{
		clock: clock, log: log, since: clock.Now(), notices: map[string]*notice{}, logLines: rate.NewLimiter(1, logBurst),
		rows: map[rowID]*row{}, byCursor: btree.NewG(32, func(a, b *row) bool { return a.cursor < b.cursor }),
		parts: parts{replica: rand.Text()[:10], recorder: history.NewRecorder(history.Step)},
	}
	t.totals.Store(&map[types.UID]*Totals{})
	return t
}

// Track makes the table follow exactly these policies. Only one goroutine may call it.
func (t *Table) Track(policies *policy.Snapshot) {
	all := make(map[types.UID]*Totals, len(policies.Policies()))
	for _, p := range policies.Policies() {
		if all[p.UID] = t.totalsOf(p.UID); all[p.UID] == nil {
			all[p.UID] = &Totals{}
		}
		all[p.UID].policy.Store(p)
	}
	t.totals.Store(&all)
}

func (t *Table) totalsOf(uid types.UID) *Totals { return (*t.totals.Load())[uid] }

// Totals yields every policy that is tracked.
func (t *Table) Totals() iter.Seq2[*policy.Policy, *Totals] {
	return func(yield func(*policy.Policy, *Totals) bool) {
		for _, totals := range *t.totals.Load() {
			if !yield(totals.policy.Load(), totals) {
				return
			}
		}
	}
}

// Observe counts a decision. It allocates nothing for a budget that it knows.
func (t *Table) Observe(w *policy.Write, d *admission.Decision) {
	if !w.DryRun {
		t.record(w, d)
	}
	for i := range d.Failures {
		t.observeFailure(&d.Failures[i])
	}
	for i := range d.Charges {
		c := &d.Charges[i]
		totals := t.totalsOf(c.Policy.UID)
		if totals == nil || d.Refusal != nil && !c.Throttled() {
			continue // the policy was just deleted, or another one refused the write
		}
		if totals.count(c); c.TooManyLockouts {
			t.noteFault(totals, health.TooManyLockouts, "")
		}
		if started, unlogged := t.add(totals, w, c, d); started {
			t.log.Info("Throttling started", "policy", c.Policy.Key(), "mode", c.Policy.Mode,
				"budget", c.Budget.Shortened().Describe(c.Policy)+policy.DescribeOverride(c.Override), "limit", c.Rate(), "skippedLines", unlogged)
		}
	}
}

func (t *Totals) count(c *admission.Charge) {
	switch {
	case !c.Throttled():
		if t.Admitted.Add(1); c.Policy.InBytes() {
			t.KiB.Add(int64(c.Cost))
		}
	case c.Policy.Mode == v1alpha1.ModeWarn:
		t.Warned.Add(1)
	case c.Policy.Mode == v1alpha1.ModeAudit:
		t.Audited.Add(1)
	default:
		t.Refused.Add(1)
	}
}

// add puts a charge into its budget's row. It reports whether to log that throttling has
// started, and how many such lines were left out before this one.
func (t *Table) add(totals *Totals, w *policy.Write, c *admission.Charge, d *admission.Decision) (log bool, unlogged int) {
	s := sample{
		Group: c.Policy.BucketGroup, Key: c.Key, Budget: c.Budget, Override: c.Override,
		User: display.Shorten(w.User), Namespace: w.TargetNamespace(), At: w.At, Writes: 1,
	}
	if c.Throttled() {
		s.Over = 1
	}
	// A write that is refused will be tried again, and must count only once.
	if d.Refusal == nil {
		if s.Amount = c.Cost; c.Policy.Enforces() {
			s.Held = c.Verdict.Delay
		}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case len(s.Key) > maxKeyBytes:
		// Only its refusals are counted, under a shorter name.
		s.Budget = s.Budget.Shortened()
		s.Key = string(s.Budget.AppendKey([]byte(s.Override)))
		t.omitted++
	case t.outbox == nil:
		t.rowOf(&s, c.Policy).count(&s, c.Policy)
	case !t.outbox.add(&s):
		t.omitted++
	}
	if !c.Throttled() {
		return false, 0
	}
	if c == d.Refusal {
		t.noteRefusal(s.Namespace, c)
	}

	r := t.rowOf(&s, c.Policy)
	started := w.At.Sub(r.lastOver) > quietSpell
	totals.countOver(r, w.At, c.Policy.Enforces())
	if started && t.logLines.AllowN(w.At, 1) {
		unlogged, t.unlogged = t.unlogged, 0
		return true, unlogged
	} else if started {
		t.unlogged++
	}
	return false, 0
}
