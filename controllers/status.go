package controllers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/stats"
)

// flushTimeout bounds the last writes of a process that is ending.
const flushTimeout = 5 * time.Second

// The statusWriter writes a policy's status whenever that differs from the wanted one.
type statusWriter struct {
	*Options
	// lockoutsSaved has the policies whose lockouts were saved within the last tick, and when.
	lockoutsSaved map[types.UID]time.Time
}

func newStatusWriter(o *Options) *statusWriter {
	return &statusWriter{Options: o, lockoutsSaved: map[types.UID]time.Time{}}
}

// statusInputs are all that a policy's status is made from, besides the stored one.
type statusInputs struct {
	conditions health.Conditions
	brake      v1alpha1.BrakeState
	lockouts   []v1alpha1.Lockout
	report     *stats.CountReport // nil if no counts are due
	replica    string
	now        time.Time
}

// wantedStatus changes nothing.
func wantedStatus(stored *v1alpha1.PolicyStatus, in *statusInputs) *v1alpha1.PolicyStatus {
	status, c := stored.DeepCopy(), &in.conditions
	status.Lockouts, status.Shut = in.lockouts, int32(len(in.lockouts))
	if in.report != nil {
		in.report.AddTo(status, in.replica)
	}
	if c.Ready.Reason != "" {
		status.ObservedGeneration, status.StorageBrake = c.Generation, in.brake
		meta.SetStatusCondition(&status.Conditions, newCondition(v1alpha1.ConditionReady, c.Ready.Ready(), c.Ready, c.Generation, in.now))
	}
	// Degraded waits for Ready, so that a new policy gets both in one write.
	if c.Degraded.Reason != "" && status.ObservedGeneration == c.Generation {
		meta.SetStatusCondition(&status.Conditions, newCondition(v1alpha1.ConditionDegraded, c.DegradedAt > 0, c.Degraded, c.Generation, in.now))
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

// A policyObject is a policy of either kind.
type policyObject interface {
	client.Object
	rawpolicy.Policy
}

func load(ctx context.Context, reader client.Reader, key client.ObjectKey) (object policyObject, err error) {
	if object = (&rawpolicy.RateLimitPolicy{}); key.Namespace == "" {
		object = &rawpolicy.ClusterRateLimitPolicy{}
	}
	return object, reader.Get(ctx, key, object)
}

func (w *statusWriter) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	next, err := w.reconcile(ctx, request.NamespacedName)
	switch {
	case apierrors.IsConflict(err):
		next = conflictInterval
	case client.IgnoreNotFound(err) != nil && ctx.Err() == nil:
		// Returning the error would back off for minutes, and keep a stale status as long.
		log.FromContext(ctx).Error(err, "Cannot update the status")
		return reconcile.Result{RequeueAfter: w.Intervals.Status, Priority: new(0)}, nil
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

// reconcile returns how soon to look again, or zero to wait for news.
func (w *statusWriter) reconcile(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	object, err := load(ctx, w.Client, key)
	p := w.State.Policies().Find(object.GetUID(), object.GetGeneration())
	if err != nil || p == nil {
		return 0, err // the checker will tell of a generation that is not compiled yet
	}
	if p.State.Expired && p.Namespace == "" && object.GetLabels()[v1alpha1.FreezeLabel] == "true" {
		return 0, w.Client.Delete(ctx, object, client.Preconditions{UID: &p.UID, ResourceVersion: new(object.GetResourceVersion())})
	}
	maps.DeleteFunc(w.lockoutsSaved, func(_ types.UID, saved time.Time) bool { return w.Clock.Since(saved) >= w.Intervals.Tick })
	if saved, ok := w.lockoutsSaved[p.UID]; ok {
		return max(retryInterval, w.Intervals.Tick-w.Clock.Since(saved)), nil
	}

	before := object.Fields().Status.Lockouts
	if err := w.write(ctx, object, p, w.Intervals.Counts); err != nil {
		return 0, err
	}
	after := object.Fields().Status.Lockouts
	if !equality.Semantic.DeepEqual(before, after) {
		w.lockoutsSaved[p.UID] = w.Clock.Now()
	}
	if len(after) > 0 {
		return w.Intervals.Tick, nil // time or a grant can end a lockout
	}
	return 0, nil
}

// write updates an object to the wanted status, with at most one report of counts in an interval.
func (w *statusWriter) write(ctx context.Context, object policyObject, p *policy.Policy, interval time.Duration) error {
	stored := object.Fields().Status
	in := statusInputs{
		brake: p.BrakeState(), lockouts: stored.Lockouts, report: w.Stats.Report(p.UID, stored.TopThrottled, interval),
		replica: w.Replicas.ID(), now: w.Clock.Now(),
	}
	if !w.Draining() {
		in.conditions = w.State.Conditions(p)
	}
	if p.Err == nil || p.State.Expired { // a policy that is invalid for a while keeps its lockouts
		in.lockouts = w.Lockouts.List(p, stored.Lockouts, in.now)
	}

	if wanted := wantedStatus(&stored, &in); !equality.Semantic.DeepEqual(&stored, wanted) {
		object.Fields().Status = *wanted.DeepCopy()
		if err := w.Client.Status().Update(ctx, object); err != nil {
			return err
		}
		log.FromContext(ctx).V(2).Info("Updated the status", "ready", in.conditions.Ready.Reason, "degraded", in.conditions.Degraded.Reason)
		w.announce(p, &stored, wanted)
	}
	if worst := w.Stats.Commit(p.UID); worst != nil {
		w.Event(p, "Throttled", fmt.Sprintf("%s%s is over the limit (mode %s, requests over: %d)",
			worst.Budget.Describe(p), policy.DescribeOverride(worst.Override), p.Mode, worst.Count))
	}
	return nil
}

// announce tells of the lockouts and the brake that a write of the status has added.
// Only one replica's write can add them, so each makes one Event.
func (w *statusWriter) announce(p *policy.Policy, before, after *v1alpha1.PolicyStatus) {
	added := slices.DeleteFunc(slices.Clone(after.Lockouts), func(l v1alpha1.Lockout) bool {
		return slices.ContainsFunc(before.Lockouts, func(old v1alpha1.Lockout) bool { return old.ID == l.ID && old.Since.Equal(&l.Since) })
	})
	if len(added) > 0 {
		outcome := "is shut"
		if added[0].Predicted {
			outcome = "would be shut in Enforce mode"
		}
		w.Event(p, "LockedOut", fmt.Sprintf("%s%s went over the limit, and %s (lockout %s, new lockouts: %d, in all: %d)",
			added[0].Budget, policy.DescribeOverride(added[0].Override), outcome, p.Spec.Lockout, len(added), len(after.Lockouts)))
	}
	if before.StorageBrake != v1alpha1.BrakeEngaged && after.StorageBrake == v1alpha1.BrakeEngaged {
		w.Event(p, "StorageBrakeEngaged", fmt.Sprintf("etcd's database has passed %s, so the policy now acts in mode %s", p.Spec.EnforceWhen.StorageAbove, p.Mode))
	}
}

// reportCounts queues the policies that have counts to report until ctx ends, and then writes what is left.
func (w *statusWriter) reportCounts(ctx context.Context, queue statusQueue, live client.Reader) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, p := range w.Stats.Due(w.Intervals.Counts) {
			queue.add(ctx, p, false)
		}
	}, w.Intervals.Tick)
	w.flush(context.WithoutCancel(ctx), live)
}

func (w *statusWriter) flush(ctx context.Context, live client.Reader) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	for range 2 { // a report that failed earlier comes before the counts since then
		for _, p := range w.Stats.Due(0) {
			err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
				object, err := load(ctx, live, keyOf(p))
				if err != nil || object.GetUID() != p.UID {
					return client.IgnoreNotFound(err)
				}
				return w.write(ctx, object, p, 0)
			})
			if err != nil {
				log.FromContext(ctx).Error(err, "Cannot write the last counts", "policy", p.Key())
			}
		}
	}
}
