package integration_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = DescribeTableSubtree("On every replica and over a restart,", Ordered, ContinueOnFailure, func(replicas int) {
	var dev *cluster.Writer

	BeforeAll(func() {
		// Failing closed makes a write that does not reach Sluice fail the spec.
		values := []string{FailClosed}
		if replicas > 1 {
			values = append(values, "store.url="+valkeytest.Start().URL(), fmt.Sprint("replicaCount=", replicas))
		}
		Install(values...)
		Start(replicas)
	})
	BeforeEach(func() { dev = User(NewNamespace(), "dev") })

	awaitMetric := func(name string, policy client.Object, want int) {
		GinkgoHelper()
		for _, replica := range Kube.Replicas {
			Eventually(replica.Metric).WithArguments(name, KeyOf(policy)).Should(BeEquivalentTo(want))
		}
	}
	applyOnAll := func(spec string) client.Object {
		GinkgoHelper()
		policy := Apply("", "subjects: [{kind: User, name: dev}], "+spec)
		awaitMetric("sluice_policy_ready", policy, 1)
		return policy
	}
	restart := func() {
		GinkgoHelper()
		for _, replica := range Kube.Replicas {
			Terminate(replica)
		}
		Kube.Replicas = nil
		Start(replicas)
	}
	// inTurn makes three tries, each through the next replica, and adds up their results.
	// The dry run makes sure that the API server has connected anew.
	inTurn := func(try func() int) (sum int) {
		GinkgoHelper()
		defer Kube.Service.SetEndpoints(Kube.Replicas...)
		for i := range 3 {
			Kube.Service.SetEndpoints(Kube.Replicas[i%replicas])
			Kube.Service.Disconnect()
			Eventually(func(ctx context.Context) error {
				return dev.CoreV1().RESTClient().Post().Namespace(dev.Namespace).Resource("configmaps").Param("dryRun", metav1.DryRunAll).
					MaxRetries(0).Body(ConfigMap(dev.Namespace, "dry")).Do(ctx).Error()
			}).WithContext(context.Background()).WithTimeout(10 * time.Second).Should(Or(Succeed(), BeThrottled()))
			sum += try()
		}
		return sum
	}
	creates := func(tries int) func() int { return func() int { return Admitted(dev, tries) } }

	It("a tenant's budget in bytes is exact", func() {
		writers := make([]*cluster.Writer, 3)
		for i, tenant := range []string{"acme", "acme", "other"} {
			writers[i] = User(LabelledNamespace(map[string]string{"tenant": tenant}), "dev")
			Create(ConfigMap(writers[i].Namespace, "large"))
		}
		applyOnAll(`limit: 1, unit: MiB, period: 24h, per: ["NamespaceLabel:tenant"], resourceRules: [{resources: [configmaps], operations: [CREATE, UPDATE]}]`)
		rewrites := func(w *cluster.Writer, tries int) func() int {
			return func() int { return rewritten(w, "large", 100_000, tries) }
		}
		Expect(inTurn(rewrites(writers[0], 2))).To(Equal(6))
		restart()
		Expect(inTurn(rewrites(writers[1], 3))).To(Equal(4))
		Expect(inTurn(rewrites(writers[2], 4))).To(Equal(10))
	})

	It("a lockout holds although its budget refills, until a reset", func(ctx context.Context) {
		policy := applyOnAll("limit: 3, period: 1s, lockout: UntilReset")
		Eventually(ctx, dev.Create).WithTimeout(10 * time.Second).WithPolling(time.Millisecond).Should(BeShut())
		refilled := time.Now().Add(time.Second)
		awaitMetric("sluice_lockouts", policy, 1)
		Eventually(time.Now).Should(BeTemporally(">", refilled))
		Expect(inTurn(creates(1))).To(BeZero())
		restart()
		Expect(inTurn(creates(1))).To(BeZero())
		Expect(EventsOn(policy, "LockedOut")).To(HaveLen(1))

		Grant(policy, "reset: true")
		Expect(inTurn(creates(1))).To(Equal(3))
		awaitMetric("sluice_lockouts", policy, 0)
		Eventually(StatusOf).WithArguments(policy).Should(HaveField("Lockouts", BeEmpty()))
	})

	It("a grant gives its limit to its own writers, until it is deleted", func(ctx context.Context) {
		policy, elsewhere := applyOnAll("limit: 2, period: 24h, per: [Namespace]"), User(NewNamespace(), "dev")
		Expect(inTurn(creates(1))).To(Equal(2))
		g := Grant(policy, "namespaces: ["+dev.Namespace+"], limit: 10, "+ForAnHour())
		awaitMetric("sluice_grants", policy, 1)
		Expect(inTurn(creates(2))).To(Equal(6))
		Expect(Admitted(elsewhere, 3)).To(Equal(2))
		restart()
		Expect(inTurn(creates(1))).To(Equal(3))

		// One write of the grant's is left, and none of the policy's.
		Expect(Kube.Client.Delete(ctx, g)).To(Succeed())
		awaitMetric("sluice_grants", policy, 0)
		Expect(inTurn(creates(1))).To(BeZero())
	})

	It("a reset refills its own writers' budgets, once", func() {
		policy, elsewhere := applyOnAll("limit: 5, period: 24h, per: [Namespace]"), User(NewNamespace(), "dev")
		Expect(inTurn(creates(2))).To(Equal(5))
		Expect(Admitted(elsewhere, 6)).To(Equal(5))
		Grant(policy, "namespaces: ["+dev.Namespace+"], reset: true")
		Expect(inTurn(creates(1))).To(Equal(3))
		restart()
		Expect(inTurn(creates(2))).To(Equal(2))
		Expect(Admitted(elsewhere, 1)).To(BeZero())
	})
}, Entry("with three replicas on Valkey,", Label("slow"), 3), Entry("with one replica and its checkpoint,", 1))
