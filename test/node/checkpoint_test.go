//go:build linux && node

package node_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/timing"
	"sluice.dev/sluice/test/internal/cluster"
)

// A fault stays in the status for five minutes, so the specs that must cause none come first.
var _ = Describe("The counts of a default install", Ordered, ContinueOnFailure, func() {
	const largeLimit = 300
	intervals := timing.Default()
	var (
		small, large  *v1alpha1.ClusterRateLimitPolicy
		spent         *account // has used all of the small policy
		busyNamespace string   // is under the large policy
	)
	onlyPod := func(ctx context.Context) corev1.Pod {
		GinkgoHelper()
		Eventually(ctx, sluicePods).Should(HaveLen(1))
		return must(sluicePods(ctx))[0]
	}
	beHealthy := HaveField("Status", metav1.ConditionFalse)

	BeforeAll(func(ctx context.Context) {
		install(ctx)
		spent, busyNamespace = &account{namespace: newNamespace(ctx), name: "spent"}, newNamespace(ctx)
		small, large = limitDaily(ctx, spent.namespace, 20), limitDaily(ctx, busyNamespace, largeLimit)
		Expect(spent.tryInTurn(ctx, 25)).To(Equal(20))
		Consistently(ctx, spent.try).WithTimeout(intervals.Checkpoint).WithPolling(time.Second).Should(BeFalse())
		Eventually(ctx, degraded(small)).Should(beHealthy)
	})

	It("overshoot in a rollout under traffic by at most what a budget had left, and not at all if it was spent", func(ctx context.Context) {
		old, busy := onlyPod(ctx), &account{namespace: busyNamespace, name: "rollout"}
		Expect(busy.tryInTurn(ctx, 200)).To(Equal(200))

		kubectl(ctx, "rollout", "restart", "deployment", cluster.Release, "--namespace", cluster.Namespace)
		Eventually(ctx, func(ctx context.Context) ([]corev1.Pod, error) {
			busy.try(ctx)
			spent.try(ctx)
			return sluicePods(ctx)
		}).WithPolling(50 * time.Millisecond).Should(ConsistOf(beAReadySuccessorOf(old)))
		busy.tryInTurn(ctx, largeLimit)
		spent.tryInTurn(ctx, 25)

		started := onlyPod(ctx).Status.ContainerStatuses[0].State.Running.StartedAt.Time
		left := max(0, largeLimit-(busy.total()-busy.admittedSince(started)))
		AddReportEntry("overshoot", fmt.Sprintf("%d writes, of at most %d", busy.total()-largeLimit, left))
		Expect(busy.total()).To(And(BeNumerically(">=", largeLimit), BeNumerically("<=", largeLimit+left)))
		Expect(spent.total()).To(Equal(20))
	})

	It("are not called lost or apart after that rollout", func(ctx context.Context) {
		// If the old replica had not said that it stopped, it would count as crashed after its silence.
		Consistently(ctx, degraded(small)).WithTimeout(intervals.Silence + intervals.Status).Should(beHealthy)
	})

	It("outlive the deletion of the pod", func(ctx context.Context) {
		old := onlyPod(ctx)
		Expect(kube.Client.Delete(ctx, &old)).To(Succeed())
		Eventually(ctx, sluicePods).Should(ConsistOf(beAReadySuccessorOf(old)))
		awaitAnswering(ctx)
		Expect(spent.tryInTurn(ctx, 25)).To(BeZero())
	})

	It("lose at most the last 10 s in a crash, which every older policy reports", func(ctx context.Context) {
		pod, busy := onlyPod(ctx), &account{namespace: busyNamespace, name: "crash"}
		saved := func() string {
			return must(kube.Core.CoreV1().Secrets(cluster.Namespace).Get(ctx, cluster.Release+"-checkpoint", metav1.GetOptions{})).ResourceVersion
		}
		Expect(busy.tryInTurn(ctx, 100)).To(Equal(100))

		By("killing the process at the worst time, which is just before a save")
		Eventually(func() string {
			busy.try(ctx)
			return saved()
		}).ShouldNot(Equal(saved()))
		Consistently(ctx, busy.try).WithTimeout(intervals.Checkpoint - time.Second).WithPolling(200 * time.Millisecond).Should(BeTrue())
		Expect(degraded(small)(ctx)).To(beHealthy, "nothing was lost before the crash")
		killed := time.Now()
		must(kube.Exec(ctx, "kill", "-KILL", must(kube.PID(&pod))))
		recent := busy.admittedSince(killed.Add(-intervals.Checkpoint))

		for _, policy := range []*v1alpha1.ClusterRateLimitPolicy{small, large} {
			Eventually(ctx, degraded(policy)).WithTimeout(30*time.Second - time.Since(killed)).Should(beDegradedBy(v1alpha1.ReasonCountsLost))
		}
		reported := time.Since(killed)
		Eventually(ctx, current(&pod)).Should(haveContainer(HaveField("Ready", true), HaveField("RestartCount", BeEquivalentTo(1))))
		awaitAnswering(ctx)
		busy.tryInTurn(ctx, largeLimit)

		AddReportEntry("overshoot", fmt.Sprintf("%d writes, of at most %d, reported after %.0f s", busy.total()-largeLimit, recent, reported.Seconds()))
		Expect(busy.total()).To(And(BeNumerically(">=", largeLimit), BeNumerically("<=", largeLimit+recent)))
		Expect(spent.tryInTurn(ctx, 25)).To(BeZero())
	})

	It("are reported as each replica's own after kubectl scale", func(ctx context.Context) {
		// This policy is newer than the crash, which would otherwise give the reason.
		policy := limitDaily(ctx, "nowhere", 20)
		Eventually(ctx, degraded(policy)).Should(beHealthy)
		kubectl(ctx, "scale", "deployment", cluster.Release, "--namespace", cluster.Namespace, "--replicas=3")
		Eventually(ctx, degraded(policy)).WithTimeout(intervals.Rollout + intervals.Heartbeat + time.Minute).Should(beDegradedBy(v1alpha1.ReasonPerReplicaCounts))
	})

	It("are removed by an uninstall, and so are the journal and the history", func(ctx context.Context) {
		for _, object := range []string{"secret/sluice-checkpoint", "configmap/sluice-journal", "configmap/sluice-history"} {
			Expect(kubectl(ctx, "get", object, "--namespace", cluster.Namespace, "--output=jsonpath={.data}")).NotTo(BeEmpty(), object)
		}
		uninstall(ctx)
		// This goes by name, because an object that a stopping replica made anew might have no labels.
		Expect(kubectl(ctx, "get", "secret/sluice-checkpoint", "configmap/sluice-journal", "configmap/sluice-history", "--namespace", cluster.Namespace, "--ignore-not-found")).To(BeEmpty())
	})
})
