package controllers

import (
	"context"
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/internal/policy"
)

// An inbox is a source through which one stage nudges the next. Adding to it
// never blocks, even before its controller has started.
type inbox struct {
	mu      sync.Mutex
	queue   workqueue.TypedRateLimitingInterface[reconcile.Request] // nil until Start
	pending []reconcile.Request
	urgent  int // how many were added urgently
}

// Start implements source.Source.
func (in *inbox) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, request := range in.pending {
		queue.Add(request)
	}
	in.queue, in.pending = queue, nil
	return nil
}

// addEverything is for a reconciler that works on all policies at once, under the empty key.
func (in *inbox) addEverything() { in.add(reconcile.Request{}) }

func (in *inbox) addPolicy(p *policy.Policy) { in.add(reconcile.Request{NamespacedName: keyOf(p)}) }

// addUrgently puts a policy ahead of all that wait, so that one which is applied
// in an incident is not stuck behind a bulk apply. Bans stay ahead of the rest.
func (in *inbox) addUrgently(p *policy.Policy) {
	const banLead = 1 << 30
	in.mu.Lock()
	queue, ranks := in.queue.(priorityqueue.PriorityQueue[reconcile.Request])
	in.urgent++
	priority := in.urgent
	in.mu.Unlock()

	if !ranks {
		in.addPolicy(p)
		return
	}
	if p.Spec.Limit == 0 {
		priority += banLead
	}
	queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: keyOf(p)})
}

func (in *inbox) add(request reconcile.Request) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.queue == nil {
		in.pending = append(in.pending, request)
	} else {
		in.queue.Add(request)
	}
}
