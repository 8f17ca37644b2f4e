package controllers

import (
	"bytes"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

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
		queue.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(e.ObjectNew)}, delay)
	}}
}

// everything is for a reconciler that works on all policies at once, under the empty key.
func everything() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })
}

// A signal wakes such a reconciler. Sending never blocks, even before the manager has started.
type signal chan event.GenericEvent

func newSignal() signal { return make(signal, 1) }

func (s signal) source() source.Source { return source.Channel(s, everything()) }

func (s signal) send() {
	select {
	case s <- event.GenericEvent{}:
	default:
	}
}

// A statusQueue carries the policies whose status may need writing.
type statusQueue chan event.TypedGenericEvent[statusRequest]

type statusRequest struct {
	policy *policy.Policy
	urgent bool
}

func newStatusQueue() statusQueue { return make(statusQueue, 1024) }

func (q statusQueue) add(ctx context.Context, request statusRequest) {
	select {
	case q <- event.TypedGenericEvent[statusRequest]{Object: request}:
	case <-ctx.Done():
	}
}

// addUrgently never blocks, so a decision can call it. If the queue is full, the
// policy's next report of counts brings it back.
func (q statusQueue) addUrgently(p *policy.Policy) {
	select {
	case q <- event.TypedGenericEvent[statusRequest]{Object: statusRequest{p, true}}:
	default:
	}
}

// source puts an urgent policy ahead of all that wait, so that one which is applied in
// an incident is not stuck behind a bulk apply. Bans stay ahead of the rest.
func (q statusQueue) source() source.Source {
	const banLead = 1 << 30
	urgent := 0
	return source.Channel(q, handler.TypedFuncs[statusRequest, reconcile.Request]{
		GenericFunc: func(_ context.Context, e event.TypedGenericEvent[statusRequest], queue requestQueue) {
			priority := 0
			if e.Object.urgent {
				urgent++
				if priority = urgent; e.Object.policy.Spec.Limit == 0 {
					priority += banLead
				}
			}
			queue.(priorityqueue.PriorityQueue[reconcile.Request]).
				AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: keyOf(e.Object.policy)})
		},
	})
}
