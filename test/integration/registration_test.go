package integration_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/timing"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The registration", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("sends only the one account's writes under the emergency brake", func() {
		Running()
		ApplySample("emergency-brake.yaml")
		before := WebhookCalls()
		Expect(Admitted(User(ns, "dev"), 50)).To(Equal(50))
		Expect(WebhookCalls() - before).To(BeZero())
		Expect(Admitted(User(ns, "system:serviceaccount:team-a:runaway"), 1)).To(BeZero())
		Expect(WebhookCalls() - before).To(BeEquivalentTo(1))
	})

	DescribeTable("changes at most once a second while a tenant edits in a loop, and takes in other tenants' policies", Label("slow"), func(ctx context.Context, replicas int) {
		setIntervals(func(i *timing.Intervals) { i.Rewrite = timing.Default().Rewrite })
		Install(fmt.Sprint("replicaCount=", replicas), "store.allowPerReplicaLimits=true")
		Start(replicas)
		restless := Apply(ns, "limit: 1, period: 1h")
		began, before := time.Now(), Configuration().Generation

		var edits atomic.Int64
		var editor sync.WaitGroup
		editing, stop := context.WithCancel(ctx)
		defer editor.Wait()
		defer stop()
		editor.Go(func() {
			defer GinkgoRecover()
			wait.UntilWithContext(editing, func(context.Context) {
				Patch(restless, fmt.Sprintf(`{"spec":{"resourceRules":[{"resources":["configmaps","r%d"]}]}}`, edits.Add(1)))
			}, 20*time.Millisecond)
		})

		var waits []time.Duration
		for range 3 {
			Eventually(edits.Load).Should(BeNumerically(">=", edits.Load()+30))
			other, submitted := NewNamespace(), time.Now()
			Apply(other, "limit: 0, period: 1h")
			waits = append(waits, time.Since(submitted))
			Expect(Admitted(User(other, "dev"), 4)).To(BeZero())
		}
		rewrites := Configuration().Generation - before
		seconds := time.Since(began).Seconds()
		AddReportEntry(fmt.Sprintf("%d rewrites for %d edits in %.1fs", rewrites, edits.Load(), seconds))
		Expect(rewrites).To(BeNumerically("<=", 1+int64(seconds)))
		ExpectPrompt(waits, 5*time.Second)
	}, Entry("with one replica", 1), Entry("with two", 2))

	It("is accepted and evaluated when the policies are past all of its bounds", Label("slow"), func(ctx context.Context) {
		Running()
		const namespaces, clusterPolicies = 500, 50
		SubmitMany(namespaces+clusterPolicies, func(i int) client.Object {
			if i >= namespaces {
				return PolicyOf("", fmt.Sprintf("limit: 0, period: 1h, subjects: [{kind: User, name: u%d}], resourceRules: [{resources: [r%[1]d]}]", i))
			}
			resource := fmt.Sprint("r", i)
			if i == namespaces-1 {
				resource = "configmaps"
			}
			return PolicyOf(LongNamespace(i), "limit: 0, period: 1h, resourceRules: [{resources: ["+resource+"], operations: [UPDATE]}]")
		})
		banned, other := Create(ConfigMap(LongNamespace(namespaces-1), ns)), Create(ConfigMap(ns, "other"))
		Start(1)

		Eventually(func() error { return Kube.Client.Update(ctx, banned) }).Should(BeThrottled())
		conditions := Configuration().Webhooks[0].MatchConditions
		Expect(conditions).To(HaveLen(1))
		AddReportEntry(fmt.Sprintf("a condition of %d characters", len(conditions[0].Expression)))
		Expect(len(conditions[0].Expression)).To(BeNumerically(">", 500*63), "every namespace must still be listed")
		before := WebhookCalls()
		Expect(Kube.Client.Update(ctx, other)).To(Succeed())
		Expect(WebhookCalls() - before).To(BeZero())
	})
})
