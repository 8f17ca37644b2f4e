package admission

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/pacing"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/limiter"
)

// ordinaryLease is several times the size of a Lease that is used for leader election.
const ordinaryLease = 4 * kib

// settleGuarded is Settle for a write that the storage guard sees. A write that one of
// the two refuses is not counted by the other.
func (d *Decider) settleGuarded(ctx context.Context, guard *policy.Policy, w *policy.Write, effect storageguard.Write, assessment *Assessment) (Decision, error) {
	var verdict storageguard.Verdict
	decided := len(assessment.Charges) == 0 || guard.Enforces() && d.Guard.Peek(effect).Cause != ""
	if decided {
		verdict = d.Guard.Admit(effect)
	}
	decision := Decision{Failures: assessment.Failures}
	if verdict.Cause == "" {
		var err error
		if decision, err = d.Settle(ctx, w, assessment); err != nil || decision.Refusal != nil {
			return decision, err
		}
		if !decided {
			verdict = d.Guard.Admit(effect)
		}
	}
	if verdict.Cause == "" {
		return decision, nil
	}

	decision.Charges = append(decision.Charges, d.storageCharge(guard, w, verdict))
	if c := &decision.Charges[len(decision.Charges)-1]; guard.Enforces() {
		decision.Refusal, decision.Hold = c, 0
		decision.RetryAfter = d.pacer().RetryAfter(ctx, w, pacing.Refusal{Match: &c.Match, Cost: 1, Wait: c.Verdict.Wait})
	}
	return decision, nil
}

func (d *Decider) storageCharge(guard *policy.Policy, w *policy.Write, verdict storageguard.Verdict) Charge {
	return Charge{Match: guard.Match(w, d.NamespaceLabels), Verdict: limiter.Verdict{Wait: cmp.Or(verdict.Wait, limiter.Never)}, storage: &verdict}
}

// effectOf returns what a write does to etcd. It reports false if the guard, which may be
// nil, does not see the write, or if the write stores nothing and frees nothing.
func effectOf(guard *policy.Policy, table *exemption.Table, w *policy.Write, reason exemption.Reason) (e storageguard.Write, ok bool) {
	if guard == nil || w.Unchanged || !table.Guards(w, reason) {
		return e, false
	}
	e = storageguard.Write{At: w.At, Writer: w.User, Namespace: w.TargetNamespace(), Resource: w.Resource.Qualified(), Name: w.Name}
	if !policy.IsWorkloadController(w.User) {
		e.Home, _, _ = policy.ServiceAccount(w.User)
	} else if e.Namespace != "" {
		e.Writer = "" // it writes for that namespace
	}
	if !measure(w, &e) {
		return e, false
	}

	isLease := w.Resource == policy.Resource{Group: "coordination.k8s.io", Name: "leases"}
	switch {
	case guard.ExcludedSubjects.Name(w):
		e.Class = storageguard.Excluded
	case freesRoom(w, &e):
		e.Class = storageguard.CleanUp
	case isLease && w.Operation == v1alpha1.OperationUpdate && e.Stored <= ordinaryLease:
		e.Class = storageguard.Renewal
	case reason != "" && table.IsPlugin(w):
		e.Class = storageguard.Plugin
	}
	return e, true
}

// Footprint returns how many bytes a write stores, and by how many that makes the objects grow. It
// counts nothing for a write that does not show its object, such as one to scale.
func Footprint(w *policy.Write) (stored, added int) {
	var e storageguard.Write
	if w.Unchanged || !measure(w, &e) {
		return 0, 0
	}
	return e.Stored, e.Stored - e.Replaced
}

// measure sets the sizes of an effect, and reports false if the write stores nothing that it could store again.
func measure(w *policy.Write, e *storageguard.Write) bool {
	object, old := w.Object, w.OldObject
	switch subresource := w.Resource.Subresource; {
	case w.Operation == v1alpha1.OperationConnect, subresource == "token", w.Eviction != nil && !w.Eviction.Propagates:
		return false
	case subresource == "scale", w.Operation == v1alpha1.OperationCreate && subresource != "":
		e.Guessed, e.Scales = true, subresource == "scale" // etcd stores the whole object again, as it does for a binding
	case w.Operation == v1alpha1.OperationCreate && object != nil:
		e.Stored, e.Objects = object.Size, 1
	case old == nil:
		return false
	case w.Operation == v1alpha1.OperationUpdate && object != nil && old.Terminating && old.Finalizers > 0 && object.Finalizers == 0 && !old.InGracePeriod:
		e.Replaced, e.Objects = old.Size, -1 // the object goes with its last finalizer
	case w.Operation == v1alpha1.OperationUpdate && object != nil:
		e.Stored, e.Replaced = object.Size, old.Size
	case w.Rewrites() || old.Finalizers > 0 || w.Propagation == metav1.DeletePropagationForeground || w.Propagation == metav1.DeletePropagationOrphan:
		e.Stored, e.Replaced = old.Size, old.Size // the object stays for now, and is marked
		return w.Rewrites() || !old.Terminating
	case old.Terminating:
		return false // its first deletion was counted
	default:
		e.Replaced, e.Objects = old.Size, -1
	}
	return true
}

// freesRoom reports whether a write is part of a clean-up. None of these can be repeated without end.
func freesRoom(w *policy.Write, e *storageguard.Write) bool {
	switch {
	case w.Operation == v1alpha1.OperationDelete:
		return !w.Rewrites()
	case e.Guessed:
		return false
	}
	return e.Stored <= e.Replaced/2 || e.Stored <= e.Replaced+kib && (isCleanUp(w) || endsHelmOperation(w))
}
