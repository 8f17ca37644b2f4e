package controllers

import (
	"bytes"
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/internal/policy/rawpolicy"
)

// changesSnapshot passes the updates of a policy that the compiler has to see.
func changesSnapshot() predicate.Funcs {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(rawpolicy.Policy).Fields(), e.ObjectNew.(rawpolicy.Policy).Fields()
		// After a gap in the watch, a policy that was deleted and made again arrives as an update.
		// And a change of the CRD can add a field to the spec, or drop one, within a generation.
		return before.Generation != after.Generation || before.UID != after.UID || !bytes.Equal(before.Spec, after.Spec) ||
			!equality.Semantic.DeepEqual(before.Status.Lockouts, after.Status.Lockouts)
	}}
}

// afterStatusInterval has the statusWriter look at a policy a while after anybody has written it.
func afterStatusInterval() handler.Funcs {
	return handler.Funcs{UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
		queue.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(e.ObjectNew)}, statusInterval)
	}}
}
