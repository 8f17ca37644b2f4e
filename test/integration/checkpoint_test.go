package integration_test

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
	. "sluice.dev/sluice/test/internal/harness"
)

const checkpointKey = "checkpoint"

func checkpointData() []byte {
	GinkgoHelper()
	return Must(CheckpointSecret()).Data[checkpointKey]
}

// editCheckpoint changes the stored bytes in place.
func editCheckpoint(change func(data []byte)) {
	GinkgoHelper()
	stored := Must(CheckpointSecret())
	change(stored.Data[checkpointKey])
	Expect(Kube.Client.Update(context.Background(), stored)).To(Succeed())
}

// checkpointWritesSince returns when the API server received each write of the checkpoint.
func checkpointWritesSince(since time.Time) (times []time.Time) {
	GinkgoHelper()
	for _, event := range AuditEvents(`"name":"` + CheckpointName + `"`) {
		if at := event.RequestReceivedTimestamp.Time; at.After(since) {
			times = append(times, at)
		}
	}
	return times
}

// refuseCheckpointWrites has the API server refuse every update of the checkpoint for the rest of the spec.
func refuseCheckpointWrites() {
	GinkgoHelper()
	manifest := TempFile(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen-checkpoint}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets], resourceNames: [` + CheckpointName + `]}]
  validations: [{expression: "false", message: this Secret is frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen-checkpoint}
spec: {policyName: frozen-checkpoint, validationActions: [Deny]}
`)
	update := func() error {
		return ErrorOf(Kube.Core.CoreV1().Secrets(cluster.Namespace).Update(context.Background(),
			&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: CheckpointName}}, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}}))
	}
	Kubectl("create", "-f", manifest)
	DeferCleanup(func() {
		Kubectl("delete", "-f", manifest)
		Eventually(update).Should(Succeed())
	})
	Eventually(update).Should(MatchError(ContainSubstring("this Secret is frozen")))
}

var _ = Describe("The checkpoint", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	const twentyADay = "limit: 20, period: 24h"

	It("carries every budget over an upgrade and a rollout, and rests while nothing matters", Label("slow"), func(ctx context.Context) {
		// The two replicas below overlap for as long as the spec takes to spend a budget.
		setIntervals(func(i *timing.Intervals) { i.Rollout = timing.Default().Rollout })
		first, budgets, policy := Running(FailClosed), ApplyBudgets(ctx), Apply(ns, twentyADay)
		busy := NewNamespace()
		Apply(busy, "limit: 100, period: 1s")

		By("spending half of each budget, stopping, upgrading the chart and starting")
		for _, b := range budgets {
			Expect(b.Spend(b.Before)).To(Equal(b.Before), b.Name)
		}
		Expect(Admitted(User(ns, "a-telling-name"), 1)).To(Equal(1))
		Terminate(first)
		for _, name := range []string{"a-telling-name", ns, policy.GetName()} {
			Expect(string(checkpointData())).NotTo(ContainSubstring(name))
		}
		Reapply(FailClosed)
		old := StartSuccessor(policy)
		for _, b := range budgets {
			Expect(b.Spend(b.After+3)).To(Equal(b.After), b.Name)
		}

		By("spending a budget on the old replica after the new one has loaded the checkpoint")
		next := StartUnready(cluster.ReplicaOptions{})
		Eventually(next.Ready).Should(Succeed())
		late := User(ns, "late")
		Expect(Admitted(late, 25)).To(Equal(20))
		buckets := Must(old.Metric("sluice_buckets"))
		Kube.Service.SetEndpoints(next)
		Terminate(old)
		Eventually(next.Metric).WithArguments("sluice_buckets").WithTimeout(time.Second).Should(Equal(buckets))
		Expect(Admitted(late, 5)).To(BeZero())

		By("reporting no fault for longer than a report takes, and not saving budgets that refill in a second")
		Consistently(DegradedOf(policy), intervals.Silence+intervals.Heartbeat, intervals.Status).Should(BeExact())
		quiet, writer := time.Now(), User(busy, "dev")
		Consistently(func(g Gomega) {
			g.Expect(writer.Create(ctx)).To(Succeed())
			g.Expect(DegradedOf(policy)()).To(BeExact())
		}, 3*intervals.Checkpoint, intervals.Tick).Should(Succeed())
		Expect(checkpointWritesSince(quiet)).To(BeEmpty())
	})

	It("is written once in its interval under traffic, and after a crash keeps what was spent and reports the rest", func(ctx context.Context) {
		setIntervals(func(i *timing.Intervals) { i.Checkpoint = 2 * time.Second }) // well over the lag below
		Running(FailClosed)
		policy := Apply(ns, twentyADay+", overrides: [{name: busy, subjects: [{kind: User, name: busy}], limit: 1000}]")
		dev, busy := User(ns, "dev"), User(ns, "busy")
		Eventually(checkpointData).ShouldNot(BeEmpty())
		Expect(Admitted(dev, 25)).To(Equal(20))
		spent := time.Now()

		var writes []time.Time
		Eventually(func() []time.Time {
			Expect(busy.Create(ctx)).To(Succeed())
			writes = checkpointWritesSince(spent)
			return writes
		}).WithPolling(250 * time.Millisecond).Should(HaveLen(2))
		const lag = 500 * time.Millisecond // between Sluice's clock and the API server's receipt
		Expect(writes[0].Sub(spent)).To(BeNumerically("<", intervals.Checkpoint+lag))
		Expect(writes[1].Sub(writes[0])).To(BeNumerically(">", intervals.Checkpoint-lag))

		KillReplicas()
		next := StartSuccessor(policy)
		Expect(Admitted(dev, 5)).To(BeZero())
		Eventually(DegradedOf(policy)).Should(BeFault(v1alpha1.ReasonCountsLost))
		ExpectTraces(next, v1alpha1.ReasonCountsLost)
	})

	It("keeps refusing budgets and then the slowest to refill when not all fit, and reports the rest", Label("slow"), func() {
		replica, otherTenant := Running(FailClosed), NewNamespace()
		crowded := Apply(ns, "limit: 2, period: 24h, subjects: [{kind: User, name: 'user-*'}]")
		Apply(ns, "limit: 2, period: 20m, excludeSubjects: [{kind: User, name: 'user-*'}]")
		Apply(otherTenant, "limit: 2, period: 20m")
		refused, halfSpent, bystander := User(ns, "refused"), User(ns, "half-spent"), User(otherTenant, "half-spent")
		Expect(Admitted(refused, 3)).To(Equal(2))
		Expect(Admitted(halfSpent, 1)).To(Equal(1))
		Expect(Admitted(bystander, 1)).To(Equal(1))
		const crowd = 8000
		Expect(Flood(CallerOf(replica), crowd, func(i int) []byte { return cluster.Review(ns, fmt.Sprint("user-", i), "") })).To(Equal(crowd))

		Terminate(replica)
		Expect(len(checkpointData())).To(And(BeNumerically(">", 100<<10), BeNumerically("<=", 128<<10)))
		next := StartSuccessor(crowded)
		Expect(Admitted(refused, 3)).To(BeZero())
		Expect(Admitted(halfSpent, 3)).To(Equal(2))
		Expect(Admitted(bystander, 3)).To(Equal(1), "one tenant's crowd must not push out another's budgets")
		Eventually(DegradedOf(crowded)).Should(And(BeFault(v1alpha1.ReasonCountsLost), Say("fit")))
		Eventually(next.Metric).WithArguments("sluice_checkpoint_bytes").Should(And(BeNumerically(">", 100<<10), BeNumerically("<=", 128<<10)))
	})

	DescribeTable("never stops Sluice, which says why the counts were lost", func(cause string, spoil func(), values ...string) {
		replica := Running(append(values, FailClosed)...)
		policy, dev := ApplyBeforeFault(ns, twentyADay), User(ns, "dev")
		Eventually(DegradedOf(policy)).Should(HaveField("Status", metav1.ConditionFalse))
		Expect(Admitted(dev, 25)).To(Equal(20))
		Terminate(replica)

		spoil()
		StartSuccessor(policy)
		Expect(Admitted(dev, 25)).To(Equal(20))
		// A save that fails has the same reason, but says only that a restart would refill them.
		Eventually(DegradedOf(policy)).Should(And(BeFault(v1alpha1.ReasonCountsLost), Say("every budget was refilled"), Say(cause)))
	},
		Entry("when it is damaged", `refilled: [^.]*damaged`, func() { editCheckpoint(func(data []byte) { data[len(data)/2] ^= 1 }) }),
		Entry("when it is from a newer version", `refilled: [^.]*newer`, func() { editCheckpoint(func(data []byte) { data[0]++ }) }),
		Entry("when it is missing", `found no checkpoint|refilled: [^.]*(missing|not found)`, func() { Kubectl("delete", "secret", CheckpointName, "--namespace", cluster.Namespace) }),
		Entry("when it is turned off", "checkpoint is turned off", func() {}, "checkpoint.enabled=false"),
	)

	It("does not stop Sluice when it cannot be written, and the status has the API server's words", func() {
		replica := Running(FailClosed)
		policy := Apply(ns, twentyADay)
		refuseCheckpointWrites()
		Expect(Admitted(User(ns, "dev"), 25)).To(Equal(20))
		Eventually(DegradedOf(policy)).Should(And(BeFault(v1alpha1.ReasonCountsLost), Say("this Secret is frozen")))
		Expect(Admitted(User(ns, "dev"), 5)).To(BeZero())
		Terminate(replica)
	})
})
