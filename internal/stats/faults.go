package stats

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/condition"
)

// ObserveEviction is for limiter.MemoryOptions.
func (t *Table) ObserveEviction(group string, buckets int) {
	if totals := t.totalsOf(policy.UIDOf(group)); totals != nil {
		totals.Evicted.Add(int64(buckets))
		t.noteFault(totals, health.BucketsEvicted, "")
	}
}

// NoteFault reports a fault of one policy in its status.
func (t *Table) NoteFault(p *policy.Policy, cause health.Cause) {
	if totals := t.totalsOf(p.UID); totals != nil {
		t.noteFault(totals, cause, "")
	}
}

// observeFailure names a condition that failed, but leaves out the error, which could quote the object.
func (t *Table) observeFailure(f *admission.Failure) {
	totals := t.totalsOf(f.Policy.UID)
	if failure, ok := errors.AsType[*condition.Error](f.Err); ok && totals != nil {
		cause := health.ConditionFailed
		if errors.Is(failure, condition.ErrTooCostly) {
			cause = health.ConditionTooCostly
		}
		totals.Failures.Add(1)
		t.noteFault(totals, cause, failure.Name)
	}
}

// noteFault keeps a fault of one policy for its next report. Tenants can cause any number
// of these, so they go into each policy's own status and not into the replica's record.
func (t *Table) noteFault(totals *Totals, cause health.Cause, condition string) {
	f := v1alpha1.PolicyFault{Cause: string(cause), Condition: condition, LastTime: metav1.NewTime(t.clock.Now())}
	t.mu.Lock()
	defer t.mu.Unlock()
	totals.faults = withFault(totals.faults, f)
}

// withFault returns a list that has the latest fault of each cause. It may change faults.
func withFault(faults []v1alpha1.PolicyFault, f v1alpha1.PolicyFault) []v1alpha1.PolicyFault {
	i := slices.IndexFunc(faults, func(old v1alpha1.PolicyFault) bool { return old.Cause == f.Cause })
	if i < 0 {
		return append(faults, f)
	}
	if faults[i].LastTime.Before(&f.LastTime) {
		faults[i] = f
	}
	return faults
}
