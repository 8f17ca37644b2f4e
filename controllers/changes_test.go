package controllers

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/internal/testkit/policytest"
)

var _ = It("has the status writer look at a policy a while after another has written it", func(ctx context.Context) {
	clock := policytest.NewClock()
	queue := workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.DefaultTypedControllerRateLimiter[reconcile.Request](), workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{Clock: clock})
	DeferCleanup(queue.ShutDown)

	afterStatusInterval().Update(ctx, event.UpdateEvent{ObjectNew: policyObject("team-a", "p", "")}, queue)
	Expect(queue.Len()).To(BeZero())
	Eventually(func() int { clock.Step(statusInterval); return queue.Len() }).Should(Equal(1))
	request, _ := queue.Get()
	Expect(request.String()).To(Equal("team-a/p"))
})
