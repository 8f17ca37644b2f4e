package controllers

import (
	"context"
	"errors"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/internal/server/readiness"
	"sluice.dev/sluice/internal/server/tally"
)

const (
	statusInterval = 5 * time.Second
	// lockoutInterval is the least time between two saves of one policy's lockouts.
	lockoutInterval = time.Second
	newsInterval    = time.Second

	// With very many policies, each is looked at less often. Any change to one
	// is news, so this is only a safeguard.
	intervalPerPolicy = 200 * time.Millisecond

	flushTimeout = 5 * time.Second
)

// The statusWriter copies a policy's readiness and counts into its status. It
// looks at a policy when there is news of it, and now and then besides. It waits
// a few seconds before it looks at what another replica has written, so two
// replicas that disagree cannot start a fast write loop.
type statusWriter struct {
	client         client.Client
	policies       func() *policy.Snapshot
	readiness      *readiness.Board
	tally          *tally.Tally
	journal        *faults.Journal
	lockouts       *lockout.Table
	storageTrouble func() string
	draining       func() bool
	clock          clock.PassiveClock

	lockoutsSaved map[types.UID]time.Time // when, for the policies that have saved any in the last second
	spoken        spoken
	told          metav1.Condition // what forEachWithNews last saw in the journal
}

// A stored is a policy's object, of either kind.
type stored struct {
	client.Object
	status *v1alpha1.PolicyStatus
}

func load(ctx context.Context, reader client.Reader, key client.ObjectKey) (stored, error) {
	if key.Namespace == "" {
		var p rawpolicy.ClusterRateLimitPolicy
		return stored{&p, &p.Status}, reader.Get(ctx, key, &p)
	}
	var p rawpolicy.RateLimitPolicy
	return stored{&p, &p.Status}, reader.Get(ctx, key, &p)
}

func (w *statusWriter) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if w.policies() == nil {
		return reconcile.Result{}, nil // the checker will nudge us once they are loaded
	}
	object, err := load(ctx, w.client, request.NamespacedName)
	if wait := w.untilLockoutsDue(object.GetUID()); err == nil && wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	} else if err == nil {
		err = w.write(ctx, object)
	}
	switch {
	case apierrors.IsNotFound(err):
		return reconcile.Result{}, nil
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: conflictInterval}, nil
	case err != nil && ctx.Err() == nil:
		// Returning the error would back off for minutes, and keep a stale status as long.
		log.FromContext(ctx).Error(err, "Cannot update the status")
	default:
		return reconcile.Result{RequeueAfter: max(statusInterval, w.untilStale(object.status)), Priority: new(0)}, nil
	}
	return reconcile.Result{RequeueAfter: statusInterval, Priority: new(0)}, nil
}

// untilStale returns how long a status is sure to stay true, if there is no news of its policy.
func (w *statusWriter) untilStale(status *v1alpha1.PolicyStatus) time.Duration {
	lacks := func(condition string) bool { return meta.FindStatusCondition(status.Conditions, condition) == nil }
	if _, audited := w.journal.Works(faults.FeatureUncounted); !audited {
		return 0
	}
	if lacks(v1alpha1.ConditionReady) || lacks(v1alpha1.ConditionDegraded) || len(status.Lockouts) > 0 || status.StorageBrake != "" {
		return 0
	}
	policies := len(w.policies().Policies())
	wait := time.Duration(policies) * intervalPerPolicy
	if reported := status.LastDegradedTime; reported != nil {
		pace, renewal := pacingOf(policies)
		for _, due := range [...]time.Duration{pace, renewal, renewal + renewalGrace} {
			if left := due - w.clock.Since(reported.Time); left > 0 {
				return min(wait, left)
			}
		}
	}
	return wait
}

func (w *statusWriter) write(ctx context.Context, object stored) error {
	policies := w.policies()
	p := policies.Find(object.GetUID(), object.GetGeneration())
	entry, checked := w.readiness.Get(object.GetUID())
	if p == nil {
		return nil // the checker will nudge us once it has seen this generation
	}

	if p.State.Expired && p.Namespace == "" && object.GetLabels()[v1alpha1.FreezeLabel] == "true" {
		// Where Sluice may not delete it, it shows as Expired.
		err := w.client.Delete(ctx, object.Object, client.Preconditions{UID: &p.UID, ResourceVersion: new(object.GetResourceVersion())})
		if !apierrors.IsForbidden(err) {
			return err
		}
	}

	before := object.status.DeepCopy()
	w.setLockouts(object.status, p)
	var report *tally.Report
	if checked && entry.Generation == p.Generation {
		if !w.draining() {
			w.setReady(object.status, entry)
			object.status.StorageBrake = p.BrakeState()
		}
		w.setDegraded(object, p, len(policies.Policies()))
		report = w.tally.ReportIfDue(p.UID, object.status)
	}
	words := w.spoken.yield(p.UID, before.Conditions, object.status.Conditions, w.clock.Now())
	if equality.Semantic.DeepEqual(before, object.status) {
		return nil
	}
	if err := w.update(ctx, object); err != nil {
		return err
	}
	w.spoken.note(p.UID, words, w.clock.Now())
	if !equality.Semantic.DeepEqual(before.Lockouts, object.status.Lockouts) {
		w.lockoutsSaved[p.UID] = w.clock.Now()
	}
	return errors.Join(w.announceChanges(ctx, p, before, object.status), w.announceOffence(ctx, p, report.Commit()))
}

// update lets an older CRD drop the fields that it lacks, with no warning.
func (w *statusWriter) update(ctx context.Context, object stored) error {
	return w.client.Status().Update(ctx, object.Object, client.FieldValidation(metav1.FieldValidationIgnore))
}

func (w *statusWriter) setLockouts(status *v1alpha1.PolicyStatus, p *policy.Policy) {
	if p.Err == nil || p.State.Expired { // a policy that is invalid for a while keeps them
		status.Lockouts = w.lockouts.List(p, status.Lockouts, w.clock.Now())
		status.Shut = int32(len(status.Lockouts))
	}
}

func (w *statusWriter) untilLockoutsDue(uid types.UID) time.Duration {
	maps.DeleteFunc(w.lockoutsSaved, func(_ types.UID, saved time.Time) bool { return w.clock.Since(saved) >= lockoutInterval })
	if saved, ok := w.lockoutsSaved[uid]; ok {
		return lockoutInterval - w.clock.Since(saved)
	}
	return 0
}

func readyCondition(finding diagnosis.Finding, generation int64, now time.Time) metav1.Condition {
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now),
		Status: metav1.ConditionFalse, Reason: finding.Reason, Message: finding.Message,
	}
	if finding.Ready() {
		ready.Status = metav1.ConditionTrue
	}
	return ready
}

func (w *statusWriter) setReady(status *v1alpha1.PolicyStatus, entry readiness.Entry) {
	ready := readyCondition(entry.Finding, entry.Generation, w.clock.Now())
	if old := meta.FindStatusCondition(status.Conditions, ready.Type); old != nil && ownWords(old.Message) == ownWords(ready.Message) {
		ready.Message = old.Message
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	status.ObservedGeneration = entry.Generation
}

// forEachWithNews visits the policies that have counts or a fault to report.
func (w *statusWriter) forEachWithNews(visit func(*policy.Policy)) {
	before := w.told
	w.told = describe(w.journal.Current(), w.journal.Lacks)
	for p, record := range w.tally.Records() {
		if w.told != before || w.tally.HasNews(record) || len(p.State.Grants) > 0 && p.Lockout > 0 {
			visit(p)
		}
	}
}

// flush writes the counts and lockouts that are still unreported, as the process ends.
func (w *statusWriter) flush(ctx context.Context, live client.Reader) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	var errs []error
	for _, p := range w.tally.Unreported() {
		errs = append(errs, retry.RetryOnConflict(retry.DefaultRetry, func() error {
			object, err := load(ctx, live, keyOf(p))
			if err != nil || object.GetUID() != p.UID {
				return client.IgnoreNotFound(err)
			}
			w.tally.Report(p.UID, object.status)
			w.setLockouts(object.status, p)
			return w.update(ctx, object)
		}))
	}
	if err := errors.Join(errs...); err != nil {
		log.FromContext(ctx).Error(err, "Cannot write the last counts")
	}
}
