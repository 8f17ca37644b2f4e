package controllers

import (
	"context"
	"fmt"
	"maps"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
)

const (
	rewordingsPerSecond = 10
	// flushTimeout bounds the last writes of a process that is ending.
	flushTimeout = 5 * time.Second
)

// The statusWriter writes a policy's status whenever that differs from the wanted one.
type statusWriter struct {
	*Options
	// lockoutsSaved has the policies whose lockouts were saved within the last tick, and when.
	lockoutsSaved map[types.UID]time.Time
	// rewordings paces the writes that change only a message. A number in a fault can keep
	// growing while the API server is in trouble, and it stands in every policy.
	rewordings *rate.Limiter
}

func newStatusWriter(o *Options) *statusWriter {
	return &statusWriter{Options: o, lockoutsSaved: map[types.UID]time.Time{}, rewordings: rate.NewLimiter(rewordingsPerSecond, rewordingsPerSecond)}
}

// A policyObject is a policy of either kind, or the storage guard.
type policyObject interface {
	client.Object
	rawpolicy.Policy
}

func load(ctx context.Context, reader client.Reader, key client.ObjectKey) (object policyObject, err error) {
	switch key.Namespace {
	case "":
		object = &rawpolicy.ClusterRateLimitPolicy{}
	case policy.GuardKind:
		object, key.Namespace = &rawpolicy.StorageGuard{}, ""
	default:
		object = &rawpolicy.RateLimitPolicy{}
	}
	return object, reader.Get(ctx, key, object)
}

func (w *statusWriter) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	next, err := w.reconcile(ctx, request.NamespacedName)
	return w.afterWrite(ctx, next, err)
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
	after := &object.Fields().Status
	if !equality.Semantic.DeepEqual(before, after.Lockouts) {
		w.lockoutsSaved[p.UID] = w.Clock.Now()
	}
	if len(after.Lockouts)+len(after.Faults) > 0 {
		return w.Intervals.Tick, nil // these end with time, and a lockout also with a grant
	}
	return 0, nil
}

// write updates an object to the wanted status, with at most one report of counts in an interval.
func (w *statusWriter) write(ctx context.Context, object policyObject, p *policy.Policy, interval time.Duration) error {
	stored := object.Fields().Status
	in := statusInputs{
		lockouts: stored.Lockouts, report: w.Stats.Report(p.UID, &stored, w.Replicas.ID(), interval),
		view: w.Replicas.View(), replica: w.Replicas.ID(), installation: w.Namespace + "/" + w.Configuration, now: w.Clock.Now(),
	}
	if !w.Draining() {
		in.facts = w.State.checked.Load().of(p).facts
	}
	if p.Err == nil || p.State.Expired { // a policy that is invalid for a while keeps its lockouts
		in.lockouts = w.Lockouts.Status(p, stored.Lockouts, in.now)
	}

	storedFigures, figures := object.Fields().Storage, w.figuresFor(p, &object.Fields().Storage)
	if wanted := wantedStatus(&stored, &in); !equality.Semantic.DeepEqual(&stored, wanted) || !equality.Semantic.DeepEqual(storedFigures, figures) {
		if in.report == nil && onlyWordsDiffer(&stored, wanted) {
			_ = w.rewordings.Wait(ctx) // it fails only if the update will
		}
		if !w.hasRoomFor(p, object.Fields().Size) {
			return errShortOfStorage
		}
		object.Fields().Status, object.Fields().Storage = *wanted.DeepCopy(), figures
		if err := w.Client.Status().Update(ctx, object); err != nil {
			return err
		}
		log.FromContext(ctx).V(2).Info("Updated the status", "conditions", wanted.Conditions)
		w.announce(p, &stored, wanted)
		if state := figures.State; state != storedFigures.State && state != v1alpha1.StorageOpen {
			w.Event(p, "Storage"+string(state), fmt.Sprintf("The guard's state is %s, in mode %s. See its status for what fills etcd, and for who is refused", state, p.Mode))
		}
	}
	if worst := w.Stats.Commit(p.UID); worst != nil {
		w.Event(p, "Throttled", fmt.Sprintf("%s%s is over the limit (mode %s, requests over: %d)",
			worst.Budget.Describe(p), policy.DescribeOverride(worst.Override), p.Mode, worst.Count))
	}
	return nil
}

// figuresFor leaves the figures as they are, unless p is the storage guard in force.
func (w *statusWriter) figuresFor(p *policy.Policy, stored *v1alpha1.StorageFigures) v1alpha1.StorageFigures {
	c := w.State.compiled.Load()
	if p != c.policies.Guard() || w.Draining() {
		return *stored
	}
	report := w.Guard.Report(w.Clock.Now())
	if report == nil {
		return *stored
	}
	return wantedFigures(stored, &figureInputs{
		report: report, state: w.Replicas.View().StorageState(), quotaSource: c.guard.quotaSource, interval: w.Intervals.Storage, now: w.Clock.Now(),
	})
}

// announce tells of a brake that a write of the status has engaged. Only one replica's write can do so.
func (w *statusWriter) announce(p *policy.Policy, before, after *v1alpha1.PolicyStatus) {
	if before.StorageBrake != v1alpha1.BrakeEngaged && after.StorageBrake == v1alpha1.BrakeEngaged {
		w.Event(p, "StorageBrakeEngaged", fmt.Sprintf("etcd's database has passed %s, so the policy now acts in mode %s", p.Spec.EnforceWhen.StorageAbove, p.Mode))
	}
}

// reportCounts queues the policies that have counts to report until ctx ends, and then writes what is left.
func (w *statusWriter) reportCounts(ctx context.Context, queue *queue, live client.Reader) {
	wait.Until(func() {
		for _, p := range w.Stats.Due(w.Intervals.Counts) {
			queue.addPolicy(p, false)
		}
	}, w.Intervals.Tick, ctx.Done())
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
