package controllers

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
)

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// changesSnapshot passes the updates of a policy that the compiler has to see.
func changesSnapshot() predicate.Funcs {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(rawpolicy.Policy).Fields(), e.ObjectNew.(rawpolicy.Policy).Fields()
		// After a gap in the watch, a policy that was deleted and made again arrives as an update.
		// And a change of the CRD can add a field to the spec, or drop one, within a generation.
		return before.Generation != after.Generation || before.UID != after.UID || !bytes.Equal(before.Spec, after.Spec) ||
			before.Status.StorageBrake != after.Status.StorageBrake || !equality.Semantic.DeepEqual(before.Status.Lockouts, after.Status.Lockouts)
	}}
}

// afterUpdate queues an object a while after anybody has written it.
func afterUpdate(delay time.Duration) handler.Funcs {
	return handler.Funcs{UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue requestQueue) {
		key := client.ObjectKeyFromObject(e.ObjectNew)
		if _, isGuard := e.ObjectNew.(*rawpolicy.StorageGuard); isGuard {
			key.Namespace = policy.GuardKind
		}
		queue.AddAfter(reconcile.Request{NamespacedName: key}, delay)
	}}
}

// everything is for a reconciler that works on all policies at once, under the empty key.
func everything() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })
}

// A queue is one controller's work queue. It is made before the controller, so that
// other parts can add to it. Adding never blocks, even before the manager has started.
type queue struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	name   string
	urgent atomic.Int32
}

func newQueue(name string) *queue {
	return &queue{PriorityQueue: priorityqueue.New[reconcile.Request](name), name: name}
}

func (q *queue) options() controller.Options {
	return controller.Options{NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) requestQueue { return q }}
}

// runUnwatched adds a controller that only the queue feeds. The builder would insist on a watch.
func (q *queue) runUnwatched(mgr manager.Manager, reconciler reconcile.Reconciler) error {
	options := q.options()
	options.Reconciler = reconciler
	_, err := controller.New(q.name, mgr, options)
	return err
}

// wake is for a reconciler that works under the empty key.
func (q *queue) wake() { q.Add(reconcile.Request{}) }

// addPolicy puts an urgent policy ahead of all that wait, so that one which is applied in
// an incident is not stuck behind a bulk apply. Bans stay ahead of the rest.
func (q *queue) addPolicy(p *policy.Policy, urgent bool) {
	const banLead = 1 << 30
	priority := 0
	if urgent {
		priority = int(q.urgent.Add(1))
		if p.Spec.Limit == 0 {
			priority += banLead
		}
	}
	q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: keyOf(p)})
}
