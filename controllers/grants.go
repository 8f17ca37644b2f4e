package controllers

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/policy/rawpolicy"
)

// resetLead is the least time from choosing the moment of a reset to that moment.
// Every replica has to know of it by then.
const resetLead = time.Second

// The grantWriter writes each grant's status, and deletes a grant that no longer matters.
type grantWriter struct {
	*Options
}

func (w *grantWriter) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var object rawpolicy.RateLimitGrant
	if err := w.Client.Get(ctx, request.NamespacedName, &object); err != nil || w.Draining() {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	next, err := w.write(ctx, &object)
	return w.afterWrite(ctx, next, err)
}

// write returns how soon to look again.
func (w *grantWriter) write(ctx context.Context, object *rawpolicy.RateLimitGrant) (time.Duration, error) {
	policies, now := w.State.Policies(), w.Clock.Now()
	g := policies.FindGrant(object.UID)
	if !isCompiledFrom(g, object) {
		return retryInterval, nil // the compiler has yet to see this
	}
	p, next := policies.Named(g.PolicyKey()), w.Intervals.Status
	if end := w.mattersUntil(g, p, now); !end.IsZero() && !now.Before(end) {
		return next, w.Client.Delete(ctx, object, client.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion})
	} else if !end.IsZero() {
		next = min(next, end.Sub(now))
	}

	before := object.Status.DeepCopy()
	switch finding := w.examine(g, p); {
	case g.Spec.Reset && g.Err == nil && g.ResetTime.IsZero():
		object.Status.ResetTime = new(metav1.NewTime(now.Add(resetLead + time.Second).Truncate(time.Second)))
	case now.Before(g.ResetTime):
		return g.ResetTime.Sub(now), nil
	case finding.Reason == "":
		return conflictInterval, nil
	default:
		meta.SetStatusCondition(&object.Status.Conditions, newCondition(v1alpha1.ConditionReady, finding.Ready(), finding, g.Generation, now))
	}
	if equality.Semantic.DeepEqual(before, &object.Status) {
		return next, nil
	}
	return next, w.Client.Status().Update(ctx, object)
}

// mattersUntil keeps the reset of a group for as long as an older lockout lasts. Only
// a member's next write shows that the reset covers that budget.
func (w *grantWriter) mattersUntil(g *policy.Grant, p *policy.Policy, now time.Time) time.Time {
	isGroup := func(s v1alpha1.Subject) bool { return s.Kind == v1alpha1.SubjectGroup }
	if p != nil && slices.ContainsFunc(g.Spec.Subjects, isGroup) && w.Lockouts.BeganBefore(p, g.ResetTime, now) {
		return time.Time{}
	}
	return g.MattersUntil(p)
}

// examine returns a zero finding until the policy has been checked, and while other
// replicas may be about to load the grant.
func (w *grantWriter) examine(g *policy.Grant, p *policy.Policy) diagnosis.Finding {
	var onPolicy diagnosis.Finding
	if p != nil {
		if onPolicy = w.State.Ready(p); onPolicy.Reason == "" {
			return diagnosis.Finding{}
		}
	}
	return w.Replicas.View().Confirm(diagnosis.DiagnoseGrant(g, p, onPolicy), w.State.compiled.Load().objects[g.UID].change)
}
