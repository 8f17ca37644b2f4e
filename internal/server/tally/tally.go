// Package tally counts what each policy has decided, and whom it has throttled,
// in bounded memory. Metrics and status are both read from it.
package tally

import (
	"iter"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
)

// A Tally is safe for concurrent use.
type Tally struct {
	clock   clock.PassiveClock
	log     logr.Logger
	records atomic.Pointer[map[types.UID]*Record] // replaced, never changed

	mu        sync.Mutex // guards offenders, and each record's ledger
	offenders int
	logBudget *rate.Limiter
	unlogged  int
}

// A Record is what this process has seen of one policy, over all its generations.
type Record struct {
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

	policy                                  atomic.Pointer[policy.Policy]
	evictions, failures, overruns, leftOpen episode
	ledger                                  ledger
}

// New returns a tally that tracks no policy.
func New(clock clock.PassiveClock, log logr.Logger) *Tally {
	t := &Tally{clock: clock, log: log, logBudget: rate.NewLimiter(logsPerSecond, logBurst)}
	t.records.Store(&map[types.UID]*Record{})
	return t
}

// Track makes the tally follow exactly these policies.
func (t *Tally) Track(policies *policy.Snapshot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	records := make(map[types.UID]*Record, len(policies.Policies()))
	t.offenders = 0
	for _, p := range policies.Policies() {
		r := t.record(p.UID)
		if r == nil {
			r = &Record{}
		}
		r.policy.Store(p)
		records[p.UID] = r
		t.offenders += len(r.ledger.offenders)
	}
	t.records.Store(&records)
}

func (t *Tally) record(uid types.UID) *Record { return (*t.records.Load())[uid] }

// Records yields every policy that is tracked.
func (t *Tally) Records() iter.Seq2[*policy.Policy, *Record] {
	return func(yield func(*policy.Policy, *Record) bool) {
		for _, r := range *t.records.Load() {
			if !yield(r.policy.Load(), r) {
				return
			}
		}
	}
}

// Observe counts a decision.
func (t *Tally) Observe(d *admission.Decision) {
	for i := range d.Failures {
		t.noteFailure(&d.Failures[i])
	}
	for i := range d.Charges {
		m := &d.Charges[i]
		switch r := t.record(m.Policy.UID); {
		case r == nil: // deleted meanwhile
		case m.Throttled():
			r.overLimit(m.Policy.Mode).Add(1)
			t.noteOffence(r, &m.Match)
			if m.TooManyLockouts {
				t.noteLeftOpen(r)
			}
		case d.Refusal == nil:
			r.Admitted.Add(1)
			if m.Policy.InBytes() {
				r.KiB.Add(int64(m.Cost))
			}
		}
	}
}

func (r *Record) overLimit(mode v1alpha1.Mode) *atomic.Int64 {
	switch mode {
	case v1alpha1.ModeWarn:
		return &r.Warned
	case v1alpha1.ModeAudit:
		return &r.Audited
	default:
		return &r.Refused
	}
}
