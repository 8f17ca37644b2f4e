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
	"sluice.dev/sluice/internal/admission/lockout"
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
	under, next := policies.Under(g), w.Intervals.Status
	if end := w.mattersUntil(g, under, now); !end.IsZero() && !now.Before(end) {
		return next, w.Client.Delete(ctx, object, client.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion})
	} else if !end.IsZero() {
		next = min(next, end.Sub(now))
	}

	before := object.Status.DeepCopy()
	switch finding := w.examine(ctx, g, under); {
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
func (w *grantWriter) mattersUntil(g *policy.Grant, under []*policy.Policy, now time.Time) time.Time {
	isOlder := func(l *lockout.Lockout) bool { return l.Since.Time.Before(g.ResetTime) }
	hasOlderLockout := func(p *policy.Policy) bool { return slices.ContainsFunc(w.Lockouts.InForce(p, now), isOlder) }
	if len(g.Subjects().Groups) > 0 && slices.ContainsFunc(under, hasOlderLockout) {
		return time.Time{}
	}
	return g.MattersUntil(under)
}

// examine returns a zero finding until the policies have been checked, and while other
// replicas may be about to load the grant.
func (w *grantWriter) examine(ctx context.Context, g *policy.Grant, under []*policy.Policy) diagnosis.Finding {
	catalog, err := w.APIServers.Catalog(ctx, w.Intervals.Resources)
	if err != nil {
		return diagnosis.Finding{} // the observer logs it
	}
	finding, findings := diagnosis.DiagnoseGrant(g, nil, diagnosis.Finding{}, nil, nil), map[string]diagnosis.Finding{}
	for _, p := range under {
		onPolicy := w.State.Ready(p)
		if onPolicy.Reason == "" {
			return diagnosis.Finding{}
		}
		finding = diagnosis.DiagnoseGrant(g, p, onPolicy, w.State.Exemptions(), catalog)
		findings[p.Name] = finding
	}
	if g.PolicyKey() == "" {
		finding = diagnosis.CombineGrantFindings(g, findings)
	}
	return w.Replicas.View().Confirm(finding, w.State.compiled.Load().objects[g.UID].change)
}
