package controllers

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// delays is a queue that notes for how long each request is put off.
type delays struct {
	requestQueue
	of map[string]time.Duration
}

func (d delays) AddAfter(request reconcile.Request, delay time.Duration) {
	d.of[request.String()] = delay
}

var _ = It("has the status writer look at a policy a while after another has written it", func(ctx context.Context) {
	queue := delays{of: map[string]time.Duration{}}
	afterUpdate(5*time.Second).Update(ctx, event.UpdateEvent{ObjectNew: newPolicy("team-a", "p", "")}, queue)
	Expect(queue.of).To(Equal(map[string]time.Duration{"team-a/p": 5 * time.Second}))
})
