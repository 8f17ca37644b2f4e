package e2e_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
	"sluice.dev/sluice/test/internal/incident"
)

var _ = Describe("With an etcd of 128 MiB, and the starting policies told only its quota,", Serial, Ordered, ContinueOnFailure, func() {
	const quota = 128 << 20
	var (
		bystander *cluster.Writer
		// failures are the bystander's, and stopBystander returns how many writes it has made.
		failures      []error
		stopBystander func() int
	)
	fullness := func() float64 { return Must(Kube.EtcdSize()) / quota }
	refusals := func() float64 { return Must(Kube.Replicas[0].Metric("sluice_decisions_total", "refused")) }
	byGuard := MatchError(ContainSubstring("StorageGuard cluster: the cluster"))

	replay := func(ctx context.Context, i incident.Incident, bounds incident.Bounds) incident.Result {
		GinkgoHelper()
		result := Must(i.Replay(ctx, Kube.Cluster, bounds))
		AddReportEntry(fmt.Sprintf("%s: %d passed and %d were refused in %v, and etcd is at %.1f%%",
			i.Name, result.Passed, result.Refused, result.Took.Round(time.Second), 100*fullness()))
		return result
	}
	// flood goes on for some seconds after the guard has begun to refuse for good.
	flood := func(ctx context.Context, i incident.Incident, clients int) {
		GinkgoHelper()
		result := replay(ctx, i, incident.Bounds{Clients: clients, Attempts: 100_000, Time: 2 * time.Minute, Stalled: 4 * time.Second})
		Expect(result.Failure).NotTo(HaveOccurred())
		Expect(result.Took).To(BeNumerically("<", 2*time.Minute), "the flood was never stopped")
		Expect(Kube.Replicas[len(Kube.Replicas)-1].Metric("sluice_decisions_total", "StorageGuard/cluster", "refused")).To(BeNumerically(">", 0))
	}
	// start gives the spec an etcd that is nearly empty, and replicas that know nothing of the last one.
	start := func(ctx context.Context, replicas int, values ...string) {
		GinkgoHelper()
		Install(values...)
		Kubectl("delete", "storageguards", "--all")
		Expect(incident.CleanUp(Kube.Cluster)).To(Succeed())
		Expect(Kube.ShrinkEtcd(ctx)).To(Succeed())
		Expect(fullness()).To(BeNumerically("<", 0.1))
		Start(replicas)
		enforceStartingPolicies("storageGuard.quota=128Mi")

		failures = nil
		writing, stop := context.WithCancel(context.Background())
		var running sync.WaitGroup
		writes := 0
		running.Go(func() {
			for ticks := time.Tick(250 * time.Millisecond); writing.Err() == nil; <-ticks {
				writes++
				if err := bystander.Create(context.Background()); err != nil {
					failures = append(failures, err)
				}
			}
		})
		stopBystander = func() int { stop(); running.Wait(); return writes }
	}

	BeforeAll(func() {
		testproc.Require("kube-controller-manager")
		UseOwnCluster(quota)
		bystander = Account(NewNamespace(), "bystander")
	})
	AfterEach(func() {
		Expect(stopBystander()).To(BeNumerically(">", 4))
		Expect(failures).To(BeEmpty(), "the bystander's writes")
		Expect(fullness()).To(BeNumerically("<", 0.95))
	})

	DescribeTable("the guard stops the flood in which", func(ctx context.Context, i incident.Incident, clients int) {
		start(ctx, 1)
		flood(ctx, i, clients)
	},
		func(i incident.Incident, _ int) string { return i.Name },
		Entry(nil, incident.CrowdRewrites, 8),
		Entry(nil, incident.ManyAccounts, 8),
		Entry(nil, incident.ManyNamespaces, 8),
		Entry(nil, incident.ScaleFlips, 2),
		Entry(nil, incident.AddOn, 4),
		Entry(nil, incident.LargeEvents, 4),
		Entry(nil, incident.LargePolicies, 4),
		Entry(nil, incident.LargeLeases, 4),
		Entry(nil, incident.RepeatedDeletion, 1),
	)

	It("it stops a crowd over a rollout and a crash, says so, and lets go after a clean-up with no defragmentation", func(ctx context.Context) {
		start(ctx, 1)
		flood(ctx, incident.CrowdSecrets, 8)
		Eventually(GuardStatus).Should(And(
			HaveField("State", Not(Equal(v1alpha1.StorageOpen))), HaveField("Quota", "128Mi"),
			HaveField("LargestResources", ContainElement(HaveField("Resource", "secrets"))), HaveField("TopThrottled", HaveLen(10))))
		Expect(Sluice("top", "-A")).To(MatchRegexp(`StorageGuard/cluster +Enforce +system:serviceaccount:incident-\S+ +incident-\S+ +secrets`))

		old := Kube.Replicas[0]
		Kube.Service.SetEndpoints(Start(1)[0])
		Terminate(old)
		flood(ctx, incident.ManyAccounts, 8)
		KillReplicas()
		Start(1)
		flood(ctx, incident.ManyNamespaces, 8)

		By("cleaning up, and installing a tenth of the quota")
		Expect(incident.CleanUp(Kube.Cluster)).To(Succeed())
		Expect(Kube.CompactEtcd(ctx)).To(Succeed())
		size, installer := fullness(), Account(NewNamespace(), "installer")
		Eventually(Kube.Replicas[0].Metric).WithArguments("sluice_storage_used_bytes").WithTimeout(2 * time.Minute).WithPolling(time.Second).
			Should(BeNumerically("<", quota/2))
		for range quota / 10 / 50_000 {
			Expect(ErrorOf(installer.CoreV1().ConfigMaps(installer.Namespace).Create(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{GenerateName: "installed-"}, Data: map[string]string{"chart": strings.Repeat("x", 50_000)},
			}, metav1.CreateOptions{}))).To(Succeed())
		}
		Expect(fullness()).To(BeNumerically("~", size, 0.005))
		Expect(Kube.DeleteFromEtcd("/registry/configmaps/" + installer.Namespace)).To(Succeed())
	})

	It("it paces the deletion of a leak whose objects have finalizers, which stores each again", func(ctx context.Context) {
		start(ctx, 1)
		flood(ctx, incident.FinalizedLeak, 4)
		leaked := Must(Kube.Core.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{LabelSelector: incident.Label})).Items
		deletions := incident.Repeat(ctx, incident.Bounds{Clients: 1, Attempts: len(leaked), Time: time.Minute}, func(ctx context.Context, i int) error {
			return Kube.Core.CoreV1().ConfigMaps(leaked[i].Namespace).Delete(ctx, leaked[i].Name, metav1.DeleteOptions{})
		})
		Expect(deletions).To(And(HaveField("Passed", BeNumerically(">", 10)), HaveField("Refusal", MatchError(ContainSubstring("once more to clean it up")))))
	})

	It("it stops floods on three replicas, while Valkey is stopped in the middle", func(ctx context.Context) {
		store := valkeytest.Start()
		start(ctx, 3, "replicaCount=3", "store.url="+store.URL())
		var stopping sync.WaitGroup
		defer stopping.Wait()
		stopping.Go(func() {
			defer GinkgoRecover()
			Eventually(fullness).WithTimeout(2 * time.Minute).WithPolling(200 * time.Millisecond).Should(BeNumerically(">", 0.3))
			store.Kill()
		})
		for _, i := range []incident.Incident{incident.CrowdRewrites, incident.CrowdSecrets} {
			result := replay(ctx, i, incident.Bounds{Clients: 8, Attempts: 100_000, Time: 2 * time.Minute, Stalled: 4 * time.Second})
			Expect(result).To(And(HaveField("Failure", BeNil()), HaveField("Refusal", byGuard), HaveField("Took", BeNumerically("<", 2*time.Minute))))
		}
	})

	It("nothing is refused of a restore of 30% of the quota, a driver's 1,200 pods, or Flux's first apply of 2,550 objects", func(ctx context.Context) {
		testproc.Require("flux-apply")
		start(ctx, 1)
		const restored = quota * 3 / 10 / incident.RestoredObject
		Expect(replay(ctx, incident.Restore, incident.Bounds{Clients: 4, Attempts: restored, Time: 5 * time.Minute}).Passed).To(Equal(restored))
		Expect(replay(ctx, incident.BatchJob, incident.Bounds{Clients: 4, Attempts: 1200, Time: 5 * time.Minute}).Passed).To(Equal(1200))
		Expect(replay(ctx, incident.FluxApply, incident.Bounds{Clients: 1, Attempts: 1, Time: time.Minute})).To(And(HaveField("Failure", BeNil()), HaveField("Passed", 1)))
		Expect(refusals()).To(BeZero())
	})
})
