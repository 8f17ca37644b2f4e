package tally

import (
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/condition"
	"sluice.dev/sluice/internal/server/faults"
)

// A fault of one policy counts as going on for this long after it was last seen.
const stillLasting = 10 * time.Second

// An episode is a run of one fault of one policy, with no gap as long as faults.Memory.
type episode struct {
	latest atomic.Pointer[faults.Fault]
}

// note is cheap to call often.
func (e *episode) note(now time.Time, reason, message string) {
	f := faults.Fault{Reason: reason, Cause: message, Message: message, First: now, Last: now}
	if old := e.latest.Load(); old != nil && now.Sub(old.Last) < time.Second {
		return
	} else if old != nil && now.Sub(old.Last) < faults.Memory {
		f.First = old.First
	}
	e.latest.Store(new(f))
}

// ObserveEviction is for limiter.MemoryOptions.
func (t *Tally) ObserveEviction(group string, buckets int) {
	if r := t.record(policy.UIDOf(group)); r != nil {
		r.Evicted.Add(int64(buckets))
		r.evictions.note(t.clock.Now(), v1alpha1.ReasonBucketsEvicted,
			"The bucket table was full and this policy, or its namespace, held the most, so some of its budgets were refilled. "+
				"Choose a coarser per or a shorter period, or raise maxBuckets.")
	}
}

// noteFailure does not quote the error, which could quote the object.
func (t *Tally) noteFailure(f *admission.Failure) {
	r := t.record(f.Policy.UID)
	failure, ok := errors.AsType[*condition.Error](f.Err)
	if r == nil || !ok {
		return
	}
	r.Failures.Add(1)
	if errors.Is(failure, condition.ErrTooCostly) {
		r.overruns.note(t.clock.Now(), v1alpha1.ReasonConditionFailing, "The condition "+failure.Name+
			" ran over its cost limit on a write, and was taken to be true. Make it read less of the object.")
	} else {
		r.failures.note(t.clock.Now(), v1alpha1.ReasonConditionFailing, "The condition "+failure.Name+
			" failed on a write, which therefore did not match. The usual cause is a missing field: guard it with has(). sluice explain --object shows the error.")
	}
}

func (t *Tally) noteLeftOpen(r *Record) {
	r.leftOpen.note(t.clock.Now(), v1alpha1.ReasonTooManyLockouts,
		"As many budgets were shut as a policy can have, so further budgets were held only to the rate. Reopen some with a reset, or choose a coarser per.")
}

// Faults returns what this replica has lately seen go wrong with one policy.
func (t *Tally) Faults(uid types.UID) []faults.Fault { return t.faultsIn(t.record(uid)) }

func (t *Tally) faultsIn(r *Record) (found []faults.Fault) {
	if r == nil {
		return nil
	}
	for _, e := range [...]*episode{&r.evictions, &r.failures, &r.overruns, &r.leftOpen} {
		if latest := e.latest.Load(); latest != nil && t.clock.Since(latest.Last) < faults.Memory {
			f := *latest
			f.Lasting = t.clock.Since(f.Last) < stillLasting
			found = append(found, f)
		}
	}
	return found
}
