package health

import (
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/condition"
)

// FaultOf returns a fault that touches one policy.
func FaultOf(p *policy.Policy, cause Cause, detail string) Fault {
	return Fault{Cause: cause, Namespace: p.Namespace, Policies: []types.UID{p.UID}, Detail: detail}
}

// Observe reports the faults that a decision shows. It names a condition that failed,
// but leaves out the error, which could quote the object.
func (r *Replicas) Observe(d *admission.Decision) {
	for _, f := range d.Failures {
		if failure, ok := errors.AsType[*condition.Error](f.Err); ok && errors.Is(failure, condition.ErrTooCostly) {
			r.ReportOnPolicy(FaultOf(f.Policy, ConditionTooCostly, failure.Name))
		} else if ok {
			r.ReportOnPolicy(FaultOf(f.Policy, ConditionFailed, failure.Name))
		}
	}
	for i := range d.Charges {
		if c := &d.Charges[i]; c.TooManyLockouts {
			r.ReportOnPolicy(FaultOf(c.Policy, TooManyLockouts, ""))
		}
	}
}
