package integration_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// These specs leave etcd full, so they have a cluster of their own.
var _ = Describe("With an etcd of 128 MiB,", Label("slow"), Serial, Ordered, ContinueOnFailure, func() {
	const large = 950_000
	var (
		flooder, neighbour *cluster.Writer
		brake              client.Object
	)
	etcdSize := func() int { return int(APIServerMetric("apiserver_storage_size_bytes")) }

	BeforeAll(func() {
		UseOwnCluster(128 << 20)
		Kube.Launch = launch
		Running(FailClosed)
		tenant := func(name string) *cluster.Writer {
			ns := LabelledNamespace(map[string]string{"tier": "tenant", "tenant": name})
			Create(ConfigMap(ns, "state"))
			return Account(ns, name)
		}
		flooder, neighbour = tenant("flooder"), tenant("neighbour")
	})

	It("a storage brake only records until etcd passes its size, and within one reading refuses all but deletes", func(ctx context.Context) {
		threshold := etcdSize() + 8<<20
		brake = Create(PolicyOf("", fmt.Sprintf(`limit: 0, period: 1h, enforceWhen: {storageAbove: "%d"}, `, threshold)+
			EveryWrite+", "+InNamespace(flooder.Namespace)))
		AwaitReady(brake)
		replica := Kube.Replicas[0]
		Eventually(replica.Metric).WithArguments("sluice_storage_size_bytes").Should(BeNumerically(">", 0))
		Expect(StatusOf(brake).StorageBrake).To(Equal(v1alpha1.BrakeStandby))
		Expect(Admitted(flooder, 3)).To(Equal(3))
		Expect(replica.Metric("sluice_decisions_total", KeyOf(brake), "audited")).To(BeNumerically(">=", 3))
		spare := Create(ConfigMap(flooder.Namespace, "spare"))

		Expect(rewritten(neighbour, "state", large, 12)).To(Equal(12))
		filled := time.Now()
		Eventually(etcdSize).WithPolling(time.Second).Should(BeNumerically(">", threshold))
		Eventually(ctx, flooder.Create).WithTimeout(time.Minute).WithPolling(500 * time.Millisecond).Should(BeThrottled())
		ExpectPrompt([]time.Duration{time.Since(filled)}, intervals.Storage+slack)

		Expect(rewrite(flooder, "state", 10)).To(BeThrottled())
		Expect(flooder.CoreV1().ConfigMaps(spare.Namespace).Delete(ctx, spare.Name, metav1.DeleteOptions{})).To(Succeed())
		Eventually(StatusOf).WithArguments(brake).Should(HaveField("StorageBrake", v1alpha1.BrakeEngaged))
		Eventually(EventsOn).WithArguments(brake, "StorageBrakeEngaged").Should(HaveLen(1))
		Expect(replica.Metric("sluice_storage_brake_engaged", KeyOf(brake))).To(BeEquivalentTo(1))

		By("refusing the deletes that a rule names")
		Edit(brake, `{"spec":{"resourceRules":[{"resources":["configmaps"],"operations":["CREATE","DELETE"]}]}}`)
		Expect(flooder.CoreV1().ConfigMaps(flooder.Namespace).Delete(ctx, "state", metav1.DeleteOptions{})).To(BeThrottled())
	})

	It("that brake stays engaged after a restart that cannot read the size, and says so", func(ctx context.Context) {
		DeferCleanup(Remove, brake)
		Terminate(Kube.Replicas[0])
		Kube.Replicas = nil
		role := Must(Kube.Core.RbacV1().ClusterRoles().Get(ctx, cluster.Release, metav1.GetOptions{}))
		role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return len(rule.NonResourceURLs) > 0 })
		Expect(Kube.Client.Update(ctx, role)).To(Succeed())

		StartSuccessor(brake)
		Eventually(DegradedOf(brake)).Should(And(BeFault(v1alpha1.ReasonStorageSizeUnknown), Say("may not read.*stays Engaged")))
		Expect(flooder.Create(ctx)).To(BeThrottled())
	})

	// Each flood is more than etcd can hold, and starts with etcd nearly empty.
	const floodWrites = 150
	emptyEtcd := func(ctx context.Context) {
		GinkgoHelper()
		Expect(Kube.ShrinkEtcd(ctx)).To(Succeed())
		Expect(etcdSize()).To(BeNumerically("<", 16<<20))
	}

	It("a flood of large rewrites does not fill it under a budget in bytes, and a neighbour's small writes all pass", func(ctx context.Context) {
		emptyEtcd(ctx)
		// The sample's 50 MiB a minute is for a larger etcd. A flood that lasted two minutes would fill this one.
		Edit(ApplySample("tenant-bytes.yaml"), `{"spec":{"period":"1h"}}`)
		small, began := StartTraffic(Account(neighbour.Namespace, "small")), time.Now()
		passed := rewritten(flooder, "state", large, floodWrites)
		took := time.Since(began)
		small.Stop()
		AddReportEntry(fmt.Sprintf("%d rewrites and %d small writes passed in %v, and etcd has %d MiB",
			passed, small.Admitted.Load(), took.Round(time.Second), etcdSize()>>20))
		Expect(passed * large).To(BeNumerically("~", 50<<20, (50<<20)*took.Hours()+large))
		Expect(small.Refused.Load()).To(BeZero())
		Expect(rewrite(neighbour, "state", large)).To(Succeed())
	})

	It("the same flood fills it under a limit in requests, which never refuses", func(ctx context.Context) {
		emptyEtcd(ctx)
		policy := &v1alpha1.ClusterRateLimitPolicy{ObjectMeta: metav1.ObjectMeta{Name: "per-namespace"}}
		Kubectl("create", "-f", "config/samples/per-namespace.yaml")
		AwaitReady(policy)
		var err error
		writes := 0
		for ; err == nil && writes < floodWrites; writes++ {
			err = rewrite(flooder, "state", large)
		}
		AddReportEntry(fmt.Sprintf("etcd was full after %d rewrites", writes))
		Expect(err).To(MatchError(ContainSubstring("database space exceeded")))
		Expect(neighbour.Create(ctx)).To(MatchError(ContainSubstring("database space exceeded")))
		Expect(Kube.Replicas[0].Metric("sluice_decisions_total", KeyOf(policy), "admitted")).To(BeNumerically(">=", writes))
	})
})
