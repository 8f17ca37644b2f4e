package integration_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A lockout", func() {
	It("stops the deletion of an owner's objects and of a namespace, over a refill and a rollout, until a grant", Label("slow"), func(ctx context.Context) {
		testproc.Require("kube-controller-manager")
		old, owner, doomed := Running("drainDelay=5s"), Create(ConfigMap(NewNamespace(), "owner")), NewNamespace()
		owned := owner.Namespace
		InParallel(30, func(int) {
			Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: doomed, GenerateName: "backup-"}})
			Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{
				Namespace: owned, GenerateName: "backup-",
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))},
			}})
		})
		secretsIn := func(ns string) []corev1.Secret {
			return Must(Kube.Core.CoreV1().Secrets(ns).List(ctx, metav1.ListOptions{})).Items
		}
		left := func() []int { return []int{len(secretsIn(owned)), len(secretsIn(doomed))} }
		expectStopped := func() {
			GinkgoHelper()
			for _, ns := range []string{owned, doomed} {
				Expect(Kube.Client.Delete(ctx, &secretsIn(ns)[0])).To(BeShut())
			}
			Expect(left()).To(Equal([]int{25, 25}))
		}
		policy := Apply("", "algorithm: SlidingWindow, limit: 5, period: 1h, per: [Namespace], includeProtected: true, lockout: UntilReset, "+
			"resourceRules: [{resources: [secrets], operations: [DELETE]}], message: Ask the storage team.")

		Expect(Kube.Core.CoreV1().Namespaces().Delete(ctx, doomed, metav1.DeleteOptions{})).To(Succeed())
		Expect(Kube.Client.Delete(ctx, owner)).To(Succeed())
		Eventually(StatusOf).WithArguments(policy).Should(HaveField("Lockouts", ConsistOf(
			And(HaveField("Namespace", owned), HaveField("User", HaveSuffix("generic-garbage-collector"))),
			And(HaveField("Namespace", doomed), HaveField("User", HaveSuffix("namespace-controller"))))))
		expectStopped()

		By("telling the namespace's owner why")
		Eventually(func() []corev1.NamespaceCondition {
			return Must(Kube.Core.CoreV1().Namespaces().Get(ctx, doomed, metav1.GetOptions{})).Status.Conditions
		}).Should(ContainElement(And(HaveField("Type", corev1.NamespaceDeletionContentFailure),
			Say(policy.GetName()+".*the budget is shut.*Ask the storage team.*sluice grant -n "+doomed))))

		By("shortening the period, so that the budgets refill, and replacing the replica as a rollout does")
		Edit(policy, `{"spec":{"period":"1s"}}`)
		StartSuccessor(policy)
		old.Terminate()
		Eventually(old.Exited()).Should(BeClosed())
		Kube.Replicas = Kube.Replicas[1:]
		Consistently(left, 2*time.Second, 500*time.Millisecond).Should(Equal([]int{25, 25}))
		expectStopped()

		By("granting a higher limit")
		Grant(policy, "namespaces: ["+owned+", "+doomed+"], limit: 100, "+ForAnHour())
		// Both controllers have backed off for about as long as they were refused.
		Eventually(left).WithTimeout(90 * time.Second).WithPolling(500 * time.Millisecond).Should(Equal([]int{0, 0}))
	})

	It("shows at once in the status, an Event, a metric and top, and outlives a full bucket table", func(ctx context.Context) {
		replica, ns := Running("maxBuckets=100"), NewNamespace()
		policy, offender := Apply("", "limit: 1, period: 2s, per: [User], lockout: UntilReset, "+InNamespace(ns)), User(ns, "offender")
		Eventually(ctx, offender.Create).Should(BeShut())

		Eventually(StatusOf).WithArguments(policy).WithTimeout(3 * time.Second).Should(And(HaveField("Shut", int32(1)),
			HaveField("Lockouts", ConsistOf(And(HaveField("Budget", "offender"), HaveField("Predicted", false))))))
		Eventually(EventsOn).WithArguments(policy, "LockedOut").WithTimeout(3 * time.Second).Should(ConsistOf(HavePrefix("offender went over the limit")))
		Expect(replica.Metric("sluice_lockouts", KeyOf(policy), "Enforce")).To(BeEquivalentTo(1))
		Expect(Sluice("top", "-A")).To(MatchRegexp(`(?is)shut.*offender`))

		Flood(CallerOf(replica), 2000, func(i int) []byte { return cluster.Review(ns, fmt.Sprint("user-", i), "") })
		Expect(replica.Metric("sluice_bucket_evictions_total", KeyOf(policy))).To(BeNumerically(">", 0))
		Consistently(ctx, offender.Create).WithTimeout(2500 * time.Millisecond).WithPolling(500 * time.Millisecond).Should(BeShut())
	})

	It("is only predicted in mode Audit, is dropped when enforcement starts, and ends at its time", func(ctx context.Context) {
		Running()
		dev := User(NewNamespace(), "dev")
		policy := Apply("", "limit: 1, period: 1s, mode: Audit, lockout: 1h, subjects: [{kind: User, name: dev}], "+InNamespace(dev.Namespace))
		Expect(Admitted(dev, 10)).To(Equal(10))
		Eventually(StatusOf).WithArguments(policy).Should(HaveField("Lockouts", ConsistOf(HaveField("Predicted", true))))

		Edit(policy, `{"spec":{"mode":"Enforce"}}`)
		Eventually(StatusOf).WithArguments(policy).Should(HaveField("Lockouts", BeEmpty()))

		Edit(policy, `{"spec":{"lockout":"3s"}}`)
		Eventually(ctx, dev.Create).Should(BeShut())
		shut := time.Now()
		Eventually(ctx, dev.Create).WithTimeout(6 * time.Second).Should(Succeed())
		Expect(time.Since(shut)).To(BeNumerically(">", 2500*time.Millisecond))
		Eventually(StatusOf).WithArguments(policy).Should(HaveField("Lockouts", BeEmpty()))
	})
})
