package integration_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A bystander is served within 3s", Label("slow"), func() {
	const bound = 3 * time.Second
	var (
		tenant  string
		replica *cluster.Replica
	)
	BeforeEach(func() {
		testproc.Require("kube-controller-manager")
		replica, tenant = Running(), NewNamespace()
	})
	awaitDecisions := func(policy client.Object, count int, result ...string) {
		GinkgoHelper()
		Eventually(func() (float64, error) {
			return replica.Metric("sluice_decisions_total", append(result, KeyOf(policy))...)
		}).Should(BeNumerically(">=", count))
	}

	// Ten workloads are more than any of these controllers has workers. Each policy
	// asks for waits of over 3s, so a bystander that queues behind them fails the spec.
	behindTenWorkloads := func(kind WorkloadKind, spec string) {
		NewNode()
		NewNode()
		policy, bystander := Apply(tenant, spec), NewNamespace()
		began := time.Now()
		kind.LaunchMany(tenant, 10, 2)

		var waits []time.Duration
		for i := range 3 {
			awaitDecisions(policy, i+1, "refused")
			waits = append(waits, kind.TimeToFirstPod(bystander, fmt.Sprint("bystander-", i)))
		}
		ExpectPrompt(waits, bound)
		Eventually(PodsIn).WithArguments(tenant, "").WithPolling(250 * time.Millisecond).WithTimeout(time.Minute).Should(HaveLen(20))
		AddReportEntry(fmt.Sprintf("all throttled pods after %v", time.Since(began).Round(100*time.Millisecond)))
	}
	for _, kind := range []WorkloadKind{Deployments, ReplicaSets, StatefulSets, DaemonSets, Jobs} {
		DescribeTable(fmt.Sprintf("by the controller of %s, and a tenant gets all its pods,", kind), behindTenWorkloads,
			Entry("under a limit on pods", kind, "algorithm: FixedWindow, limit: 10, period: 6s, resourceRules: [{resources: [pods]}]"),
			Entry("under a limit on status", kind, fmt.Sprintf("limit: 1, period: 5s, resourceRules: [{resources: [%s/status], operations: [UPDATE]}]", kind)),
		)
	}

	It("in kube-system, ten times in ten, while a tenant's eight DaemonSets get 6 pods a minute", func() {
		for range 3 {
			NewNode()
		}
		policy := Apply(tenant, "limit: 6, period: 1m, resourceRules: [{resources: [pods]}]")
		DaemonSets.LaunchMany(tenant, 8, 3)
		awaitDecisions(policy, 2, "refused")

		// Half of the runs come after the next turn, when the sleeping worker has changed.
		var waits []time.Duration
		for i := range 10 {
			awaitDecisions(policy, 6+i/5, "admitted")
			waits = append(waits, DaemonSets.TimeToFirstPod(metav1.NamespaceSystem, fmt.Sprint("agent-", i)))
		}
		ExpectPrompt(waits, bound)
		Expect(len(PodsIn(tenant, ""))).To(BeNumerically("<", 8*3), "the tenant must still be throttled")
	})

	DescribeTable("by an operator with one worker, behind a tenant's twenty orders", func(ctx context.Context, spec string) {
		startOperator(ctx)
		policy, bystander := Apply(tenant, spec+", resourceRules: [{resources: [secrets]}]"), NewNamespace()
		for i := range 20 {
			Create(order(tenant, fmt.Sprint("order-", i)))
		}

		var waits []time.Duration
		for i := range 4 {
			// Each round comes after the operator has been back to the tenant.
			awaitDecisions(policy, 2+i)
			began, placed := time.Now(), Create(order(bystander, fmt.Sprint("order-", i)))
			Eventually(func() error { return Kube.Client.Get(ctx, client.ObjectKeyFromObject(placed), &corev1.Secret{}) }).Should(Succeed())
			waits = append(waits, time.Since(began))
		}
		ExpectPrompt(waits, bound)
		Expect(len(Must(Kube.Core.CoreV1().Secrets(tenant).List(ctx, metav1.ListOptions{})).Items)).
			To(And(BeNumerically(">", 0), BeNumerically("<", 20)), "the tenant must still be throttled")
	},
		Entry("at one a second", "limit: 1, period: 1s"),
		Entry("at one in 5s", "limit: 1, period: 5s"),
		Entry("that a leaky bucket holds", "algorithm: LeakyBucket, limit: 1, period: 1s, burst: 2"),
	)
})
