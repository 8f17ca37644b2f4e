package controllers

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/stats"
)

// statusInputs are all that a policy's status is made from, besides the stored one.
type statusInputs struct {
	view     *health.View
	facts    health.PolicyFacts // zero to leave the conditions as they are
	lockouts []v1alpha1.Lockout
	report   *stats.CountReport // nil if none is due
	replica  string
	// installation is NAMESPACE/NAME.
	installation string
	now          time.Time
}

// wantedStatus is a pure function.
func wantedStatus(stored *v1alpha1.PolicyStatus, in *statusInputs) *v1alpha1.PolicyStatus {
	status, facts := stored.DeepCopy(), in.facts
	status.Lockouts, status.Shut = in.lockouts, int32(len(in.lockouts))
	if in.report != nil {
		in.report.AddTo(status, in.replica)
	}
	if facts.Policy == nil {
		return status
	}

	status.Faults = slices.DeleteFunc(status.Faults, func(f v1alpha1.PolicyFault) bool { return in.now.Sub(f.LastTime.Time) >= health.Retention })
	facts.Faults = status.Faults
	c, generation := in.view.Conditions(&facts), facts.Policy.Generation
	if c.Ready.Reason != "" {
		status.ObservedGeneration, status.StorageBrake = generation, facts.Policy.BrakeState()
		status.Installation = in.installation
		meta.SetStatusCondition(&status.Conditions, newCondition(v1alpha1.ConditionReady, c.Ready.Ready(), c.Ready, generation, in.now))
	}
	// Degraded waits for Ready, so that a new policy gets both in one write.
	if c.Degraded.Reason != "" && status.ObservedGeneration == generation {
		meta.SetStatusCondition(&status.Conditions, newCondition(v1alpha1.ConditionDegraded, c.DegradedAt > 0, c.Degraded, generation, in.now))
		if status.LastDegradedTime = nil; c.DegradedAt > 0 {
			status.LastDegradedTime = new(metav1.Unix(c.DegradedAt, 0))
		}
	}
	return status
}

func newCondition(kind string, holds bool, finding diagnosis.Finding, generation int64, now time.Time) metav1.Condition {
	condition := metav1.Condition{
		Type: kind, ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now),
		Status: metav1.ConditionFalse, Reason: finding.Reason, Message: finding.Message,
	}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	return condition
}

// onlyWordsDiffer reports whether two statuses have the same lockouts, and the same reasons for the same generation.
func onlyWordsDiffer(a, b *v1alpha1.PolicyStatus) bool {
	return equality.Semantic.DeepEqual(a.Lockouts, b.Lockouts) && slices.EqualFunc(a.Conditions, b.Conditions, func(a, b metav1.Condition) bool {
		return a.Reason == b.Reason && a.ObservedGeneration == b.ObservedGeneration
	})
}
