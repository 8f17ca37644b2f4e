package controllers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
)

const (
	// policyGrace is how long a lockout waits for a policy of its name to return.
	policyGrace = time.Minute
	// mergePeriod is for how long replicas add the deletes that they have seen to a new lockout.
	mergePeriod = time.Minute
)

// The lockoutWriter stores the lockouts that this replica has begun, and deletes those that are over.
type lockoutWriter struct {
	*Options
	changed func(p *policy.Policy, urgent bool)

	// overSince says when each stored lockout was first seen to be out of force.
	overSince map[types.UID]time.Time
	// createdAt has the lockouts that this replica has stored, and that its cache has yet to show.
	createdAt map[*lockout.Lockout]time.Time
	// inForce is what each policy had at the last run.
	inForce map[*policy.Policy][]*lockout.Lockout
}

func (w *lockoutWriter) Reconcile(ctx context.Context, _ reconcile.Request) (result reconcile.Result, _ error) {
	c, now := w.State.compiled.Load(), w.Clock.Now()
	if c == nil {
		return result, nil
	}
	inForce := map[*policy.Policy][]*lockout.Lockout{}
	for _, p := range c.policies.Over("") {
		if inForce[p] = w.Lockouts.InForce(p, now); !slices.Equal(inForce[p], w.inForce[p]) {
			w.changed(p, true)
		}
	}
	w.inForce = inForce

	unstored := w.Lockouts.Unstored()
	err := errors.Join(w.tidy(ctx, c, unstored), w.store(ctx, c.policies, unstored))
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot write a RateLimitLockout")
	}
	if len(c.lockouts)+len(unstored) > 0 {
		result.RequeueAfter = w.Intervals.Tick // a lockout can end with time
	}
	return result, nil
}

// store creates the lockouts that are still in force. One whose policy has just gone is stored too, in case that returns.
func (w *lockoutWriter) store(ctx context.Context, policies *policy.Snapshot, unstored []*lockout.Lockout) error {
	before, now := w.createdAt, w.Clock.Now()
	w.createdAt = map[*lockout.Lockout]time.Time{}
	var errs error
	for _, l := range unstored {
		p := policies.Named(l.Policy)
		if at, ok := before[l]; ok && now.Sub(at) < w.Intervals.Silence {
			w.createdAt[l] = at
		} else if ok || p != nil && p.Err == nil && !slices.Contains(w.inForce[p], l) || w.hasLostNamespace(l, p) {
			w.Lockouts.Drop(l, now) // if it was created, somebody deleted it before the cache saw it
		} else if err := w.create(ctx, l, p); err == nil {
			w.createdAt[l] = now
		} else if !apierrors.IsAlreadyExists(err) {
			errs = err // one is enough for the log
		}
	}
	return errs
}

// hasLostNamespace is for 0.2.0's lockouts, which outlived their namespace. The policy may be nil.
func (w *lockoutWriter) hasLostNamespace(l *lockout.Lockout, p *policy.Policy) bool {
	if !l.CarriedOver || p == nil || l.BudgetNamespace(p) == "" {
		return false
	}
	namespace := w.GetNamespace(l.BudgetNamespace(p))
	return namespace == nil || namespace.CreationTimestamp.After(l.Since.Add(policyGrace)) // allowing for clocks that differ
}

// create makes the lockout's namespace its owner, so that the garbage collector ends it with
// that namespace. For a budget that spans namespaces, that is the one of its service account.
func (w *lockoutWriter) create(ctx context.Context, l *lockout.Lockout, p *policy.Policy) (err error) {
	object, spec := &rawpolicy.RateLimitLockout{ObjectMeta: metav1.ObjectMeta{Name: l.Name}}, l.LockoutSpec
	owner, _, _ := policy.ServiceAccount(l.Parts[string(policy.PartUser)])
	if p != nil && p.Err == nil {
		owner, spec.Deleted = cmp.Or(l.BudgetNamespace(p), owner), w.Lockouts.Deletes.Merged(l, p)
	}
	if namespace := w.GetNamespace(owner); namespace != nil {
		object.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID}}
	}
	if object.Spec, err = json.Marshal(&spec); err != nil {
		return err
	}
	if err := w.Client.Create(ctx, object); err != nil || l.CarriedOver || p == nil {
		return err
	}

	outcome := "is shut"
	if l.Predicted {
		outcome = "would be shut in Enforce mode"
	}
	message := fmt.Sprintf("%s%s went over the limit of %s, and %s (lockout %s). See: kubectl describe sll %s",
		l.Budget, policy.DescribeOverride(l.Override), l.Policy, outcome, p.Spec.Lockout, l.Name)
	w.Event(p, "LockedOut", message)
	w.LockoutEvent(object.Name, object.UID, "LockedOut", message)
	return nil
}

// tidy deletes the stored lockouts that are over, and completes the new ones. It waits a moment
// before it deletes one, because another replica may have a newer policy than this one.
func (w *lockoutWriter) tidy(ctx context.Context, c *compiled, unstored []*lockout.Lockout) (errs error) {
	before, now := w.overSince, w.Clock.Now()
	w.overSince = map[types.UID]time.Time{}
	for _, l := range c.lockouts {
		var err error
		switch p := c.policies.Named(l.Policy); {
		case p != nil && p.Err != nil && !p.State.Expired: // a policy that is invalid for a while keeps its lockouts
		case slices.Contains(w.inForce[p], l):
			err = w.addDeletes(ctx, l, p)
		default:
			w.overSince[l.UID] = cmp.Or(before[l.UID], now)
			grace := w.Intervals.Tick
			if p == nil {
				grace = policyGrace
			} else if slices.ContainsFunc(unstored, func(next *lockout.Lockout) bool { return next.Name == l.Name }) {
				grace = 0
			}
			if now.Sub(w.overSince[l.UID]) >= grace {
				err = w.delete(ctx, l, p == nil)
			}
		}
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			errs = err
		}
	}
	return errs
}

func (w *lockoutWriter) delete(ctx context.Context, l *lockout.Lockout, policyIsGone bool) error {
	err := w.Client.Delete(ctx, &rawpolicy.RateLimitLockout{ObjectMeta: metav1.ObjectMeta{Name: l.Name}}, client.Preconditions{UID: &l.UID})
	if err == nil && policyIsGone && !l.Predicted {
		w.LockoutEvent(l.Name, l.UID, "LockoutEnded", fmt.Sprintf("The lockout of %s has ended, because there is no policy %s", display.Lines(l.Budget), display.Name(l.Policy)))
	}
	return err
}

func (w *lockoutWriter) addDeletes(ctx context.Context, l *lockout.Lockout, p *policy.Policy) error {
	if w.Clock.Since(l.Since.Time) > mergePeriod {
		return nil
	}
	merged := w.Lockouts.Deletes.Merged(l, p)
	if equality.Semantic.DeepEqual(merged, l.Deleted) {
		return nil
	}
	list, err := json.Marshal(merged)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"deleted":%s}}`, l.ResourceVersion, list)
	return w.Client.Patch(ctx, &rawpolicy.RateLimitLockout{ObjectMeta: metav1.ObjectMeta{Name: l.Name}}, client.RawPatch(types.MergePatchType, patch))
}
