package upgrade_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// reportsWithin is how long a new replica may take to report a fault that it finds at its start.
const reportsWithin = 20 * time.Second

// rollOut upgrades the chart, and then replaces the replica as a rollout does.
func rollOut(ctx context.Context, helm string, old *cluster.Replica) *cluster.Replica {
	GinkgoHelper()
	upgradeChart(helm)
	next := Start(1)[0]
	Terminate(old)
	awaitEnforcing(ctx, next)
	return next
}

// awaitEnforcing asks the replica itself, because a policy's Ready condition may be its predecessor's.
func awaitEnforcing(ctx context.Context, replica *cluster.Replica) {
	GinkgoHelper()
	Eventually(replica.Metric).WithArguments("sluice_policy_ready").Should(BeEquivalentTo(len(allPolicies(ctx))))
}

// awaitCheckpoint waits for a checkpoint that holds all that has been spent so far.
func awaitCheckpoint() {
	GinkgoHelper()
	dev := User(NewNamespace(), "dev")
	Apply(dev.Namespace, "limit: 1, period: 24h")
	earlier := Must(CheckpointSecret()).ResourceVersion
	Expect(Admitted(dev, 1)).To(Equal(1))
	Eventually(CheckpointSecret).Should(HaveField("ResourceVersion", Not(Equal(earlier))))
}

// metricShapes first makes a bad call, because the metric of errors has no series until then.
func metricShapes(replica *cluster.Replica) []string {
	GinkgoHelper()
	stray := CallerOf(replica)
	stray.Path = "/"
	Expect(stray.Post(nil)).Error().To(MatchError(HavePrefix("404")))
	shapes := Must(replica.MetricShapes())
	Expect(shapes).To(ContainElement("sluice_decisions_total has the label policy"))
	return shapes
}

// expectNoNewFault watches a policy that no fault has touched, for the rest of the time
// in which a replica that started at the given moment could report one.
func expectNoNewFault(replica *cluster.Replica, started time.Time, policy client.Object) {
	GinkgoHelper()
	Eventually(DegradedOf(policy)).Should(BeExact())
	Consistently(DegradedOf(policy), max(time.Second, reportsWithin-time.Since(started)), time.Second).Should(BeExact())
	Expect(replica.Metric("sluice_faults_total")).To(BeZero())
	Expect(replica.Metric("sluice_uncounted_writes_total")).To(BeZero())
}

var _ = Describe("An upgrade", func() {
	It("from 0.1.0 loses no policy, count, CA, budget or metric, and gains the new protections", func(ctx context.Context) {
		By("running the release, and having it store all that it can")
		// Failing closed makes a write that does not reach Sluice fail the spec.
		valkey := valkeytest.Start()
		old := startRelease(ctx, installRelease("helm", "0.1.0", "store.url="+valkey.URL(), FailClosed))
		checkBudgets, checkRefusals := spendBudgets(ctx), countRefusals()
		Expect(valkey.Do("KEYS", "sluice:v1:*")).To(ContainSubstring("sluice:v1:"))

		Calico.Install()
		machinery := NewNamespace()
		newlyProtected := []*cluster.Writer{
			User(machinery, CalicoPlugin), User(machinery, "system:bootstrap:abcdef", "system:bootstrappers"), User(machinery, "system:k3s-supervisor"),
		}
		onMachinery := Apply("", "limit: 0, period: 1h, "+InNamespace(machinery))
		for _, w := range newlyProtected {
			Expect(w.Create(ctx)).To(BeThrottled())
		}
		checkObjects, metrics := noteObjects(ctx, old), metricShapes(old)

		By("upgrading")
		next, started := rollOut(ctx, "helm", old), time.Now()

		By("finding everything as it was")
		checkObjects()
		checkBudgets()
		checkRefusals()
		Expect(metricShapes(next)).To(ContainElements(metrics))

		By("finding the protections that the release lacked")
		for _, w := range newlyProtected {
			Expect(w.Create(ctx)).To(Succeed())
		}
		Expect(User(machinery, "dev").Create(ctx)).To(BeThrottled())

		By("reporting no fault, although the release left neither a journal nor an epoch in the store")
		expectNoNewFault(next, started, onMachinery)
	})

	DescribeTable("from 0.2.0 also loses no lockout, grant or fault", func(ctx context.Context, helm string, sharedStore bool) {
		testproc.Require(helm)
		// With the longest timeout, only the crash below leaves calls unanswered.
		values := []string{"webhook.timeoutSeconds=30"}
		if sharedStore {
			values = append(values, "store.url="+valkeytest.Start().URL())
		}
		release := installRelease(helm, "0.2.0", values...)
		startRelease(ctx, release)

		By("crashing the release, so that its journal has a fault")
		dev := User(NewNamespace(), "dev")
		touched := ApplyBeforeFault(dev.Namespace, "limit: 0, period: 1h, subjects: [{kind: User, name: dev}]")
		Eventually(DegradedOf(touched)).Should(BeExact())
		KillReplicas()
		Expect(Admitted(dev, 37)).To(Equal(37))
		old := startRelease(ctx, release)
		// A time in the message has no space before any of its numbers but the year.
		beTheFault := And(BeFault(v1alpha1.ReasonWritesUncounted), Say(`\s37\b`))
		if !sharedStore {
			beTheFault = And(beTheFault, Say("after a crash"))
		}
		Eventually(DegradedOf(touched)).Should(beTheFault)
		journal := Must(Kube.Core.CoreV1().ConfigMaps(cluster.Namespace).Get(ctx, "sluice-journal", metav1.GetOptions{}))
		Expect(journal.Data).To(HaveKeyWithValue("journal.json", ContainSubstring(v1alpha1.ReasonWritesUncounted)))

		By("having it store all else that it can")
		checks := []func(){spendBudgets(ctx), spendBytes(ctx), spendGrants(ctx), lockOut(ctx), countRefusals()}
		untouched := Apply(NewNamespace(), "limit: 1, period: 1h")
		if !sharedStore {
			awaitCheckpoint()
			Expect(Must(CheckpointSecret()).Data["checkpoint"]).To(HavePrefix("\x01"), "the checkpoint's version")
		}
		checkObjects, metrics := noteObjects(ctx, old), metricShapes(old)

		By("upgrading")
		next, started := rollOut(ctx, helm, old), time.Now()

		By("finding everything as it was")
		checkObjects()
		Expect(metricShapes(next)).To(ContainElements(metrics))
		for _, check := range checks {
			check()
		}

		By("showing the old fault, without finding it a second time")
		expectNoNewFault(next, started, untouched)
		Expect(next.Metric("sluice_fault", v1alpha1.ReasonWritesUncounted)).To(BeEquivalentTo(1))
		// An edit shows that the new replica has written this status.
		Edit(touched, `{"spec":{"message":"Edited after the upgrade."}}`)
		Expect(DegradedOf(touched)()).To(And(beTheFault, HaveField("ObservedGeneration", touched.GetGeneration())))
	},
		Entry("with a checkpoint, under Helm 4", "helm", false),
		Entry("with Valkey, under Helm 3", "helm3", true),
	)

	It("from 0.2.0 notices that the store has lost its counts meanwhile", func(ctx context.Context) {
		valkey := valkeytest.Start()
		old := startRelease(ctx, installRelease("helm", "0.2.0", "store.url="+valkey.URL()))
		policy := ApplyBeforeFault(NewNamespace(), "limit: 1, period: 24h")
		Eventually(DegradedOf(policy)).Should(BeExact())
		Eventually(Kubectl).WithArguments("get", "configmap/sluice-journal", "--namespace", cluster.Namespace, "-o", "jsonpath={.data}").
			Should(ContainSubstring("countsSince"), "the journal names the store's epoch")

		Terminate(old)
		valkey.Do("FLUSHALL")
		upgradeChart("helm")
		Start(1)
		Eventually(DegradedOf(policy)).Should(BeFault(v1alpha1.ReasonCountsLost))
	})
})
