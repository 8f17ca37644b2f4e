package controllers

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/server/readiness"
)

// resetLead is the least time from choosing the moment of a reset to that moment.
// Every replica has to know of it by then.
const resetLead = time.Second

// The grantKeeper writes each grant's status, and deletes a grant that no longer matters.
type grantKeeper struct {
	client    client.Client
	policies  func() *policy.Snapshot
	readiness *readiness.Board
	lockouts  *lockout.Table
	draining  func() bool
	clock     clock.PassiveClock
}

func (k *grantKeeper) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var object rawpolicy.RateLimitGrant
	if err := k.client.Get(ctx, request.NamespacedName, &object); err != nil || k.draining() {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	next, err := k.keep(ctx, &object)
	switch {
	case apierrors.IsConflict(err):
		next = conflictInterval
	case client.IgnoreNotFound(err) != nil && ctx.Err() == nil:
		log.FromContext(ctx).Error(err, "Cannot update or delete the grant")
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

// keep returns how soon to look again.
func (k *grantKeeper) keep(ctx context.Context, object *rawpolicy.RateLimitGrant) (time.Duration, error) {
	policies, now := k.policies(), k.clock.Now()
	g := policies.FindGrant(object.UID)
	if g == nil || g.Generation != object.Generation || g.ResetTime.IsZero() != (object.Status.ResetTime == nil) {
		return retryInterval, nil // the compiler has yet to see this
	}
	p, next := policies.Named(g.PolicyKey()), statusInterval
	if end := k.mattersUntil(g, p, now); !end.IsZero() && !now.Before(end) {
		return next, k.client.Delete(ctx, object, client.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion})
	} else if !end.IsZero() {
		next = min(next, end.Sub(now))
	}

	before := object.Status.DeepCopy()
	switch finding, known := k.examine(g, p); {
	case g.Spec.Reset && g.Err == nil && g.ResetTime.IsZero():
		object.Status.ResetTime = new(metav1.NewTime(now.Add(resetLead + time.Second).Truncate(time.Second)))
	case now.Before(g.ResetTime):
		return g.ResetTime.Sub(now), nil
	case !known:
		return conflictInterval, nil
	default:
		meta.SetStatusCondition(&object.Status.Conditions, readyCondition(finding, g.Generation, now))
	}
	if equality.Semantic.DeepEqual(before, &object.Status) {
		return next, nil
	}
	return next, k.client.Status().Update(ctx, object)
}

// mattersUntil keeps the reset of a group for as long as an older lockout lasts. Only
// a member's next write shows that the reset covers that budget.
func (k *grantKeeper) mattersUntil(g *policy.Grant, p *policy.Policy, now time.Time) time.Time {
	isGroup := func(s v1alpha1.Subject) bool { return s.Kind == v1alpha1.SubjectGroup }
	if p != nil && slices.ContainsFunc(g.Spec.Subjects, isGroup) && k.lockouts.BeganBefore(p, g.ResetTime, now) {
		return time.Time{}
	}
	return g.MattersUntil(p)
}

// examine reports false until the policy has been checked.
func (k *grantKeeper) examine(g *policy.Grant, p *policy.Policy) (diagnosis.Finding, bool) {
	if p == nil {
		return diagnosis.DiagnoseGrant(g, nil, diagnosis.Finding{}), true
	}
	entry, checked := k.readiness.Get(p.UID)
	return diagnosis.DiagnoseGrant(g, p, entry.Finding), checked
}
