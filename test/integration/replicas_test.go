package integration_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// createReadyPod does the kubelet's part for a replica.
func createReadyPod(ctx context.Context, name string) {
	GinkgoHelper()
	pod := Create(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "sluice", Image: "example.invalid/sluice"}}},
	})
	DeferCleanup(func(ctx context.Context) { Expect(client.IgnoreNotFound(Kube.Client.Delete(ctx, pod))).To(Succeed()) })
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	Expect(Kube.Client.Status().Update(ctx, pod)).To(Succeed())
}

var _ = Describe("With one of two replicas cut off from the API server", func() {
	var (
		ns       string
		isolated *cluster.Replica
		older    client.Object
	)
	BeforeEach(func(ctx context.Context) {
		ns = NewNamespace()
		Install("replicaCount=2", "store.url="+valkeytest.Start().URL())
		isolated = Start(2)[1]
		createReadyPod(ctx, isolated.Name)
		older = Apply("", "limit: 100, period: 1h, "+InNamespace(ns))
		Eventually(isolated.Metric).WithArguments("sluice_policy_ready", KeyOf(older)).Should(BeEquivalentTo(1))
		cutOff(isolated)
	})
	beBehind := func() OmegaMatcher {
		return And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", v1alpha1.ReasonReplicaBehind), Say("^Replica "+isolated.Name+" has not"))
	}

	It("a freeze fails and names that replica, however long it has been silent, until it is back", func(ctx context.Context) {
		DeferCleanup(Kubectl, "delete", "cslp", "--selector", v1alpha1.FreezeLabel)
		Expect(Kube.Run("", Kube.Binary, "freeze", "--user", "runaway", "--for", "30m")).Error().
			To(MatchError(ContainSubstring("it is not Ready: Replica " + isolated.Name)))
		var freezes v1alpha1.ClusterRateLimitPolicyList
		Expect(Kube.Client.List(ctx, &freezes, client.HasLabels{v1alpha1.FreezeLabel})).To(Succeed())
		ready := ConditionOf(&freezes.Items[0], v1alpha1.ConditionReady)

		Eventually(DegradedOf(older)).Should(Say("Replica " + isolated.Name + " still gets calls"))
		Expect(ready()).To(beBehind())
		Expect(ConditionOf(older, v1alpha1.ConditionReady)()).To(HaveField("Status", metav1.ConditionTrue))

		reconnect(isolated)
		Eventually(ready).Should(HaveField("Status", metav1.ConditionTrue))
		Expect(CallerOf(isolated).Post(cluster.Review(ns, "runaway", ""))).To(BeFalse())
	})

	It("a new policy and a grant are not Ready, until that replica's pod is gone", func() {
		ready, grant := ConditionOf(Submit(ns, "limit: 0, period: 1h"), v1alpha1.ConditionReady), SubmitGrant(older, "reset: true")
		Eventually(ready).Should(beBehind())
		AwaitGrant(grant, v1alpha1.ReasonReplicaBehind)

		isolated.Kill()
		Kubectl("delete", "pod", isolated.Name, "--namespace", cluster.Namespace)
		Eventually(ready).Should(HaveField("Status", metav1.ConditionTrue))
		AwaitGrant(grant, v1alpha1.ReasonActive)
	})
})

var _ = It("A replica that cannot write its record goes on enforcing, and says so", func() {
	Running()
	ns := NewNamespace()
	Kubectl("delete", "configmap", "sluice-journal", "--namespace", cluster.Namespace)
	policy := Apply(ns, "limit: 2, period: 1h")
	Expect(Admitted(User(ns, "dev"), 5)).To(Equal(2))
	Eventually(DegradedOf(policy)).Should(And(HaveField("Reason", v1alpha1.ReasonUnverified), Say("cannot write its record")))

	Reapply()
	Eventually(DegradedOf(policy)).Should(BeExact())
})

var _ = It("A fault outlives a restart, and clears after five minutes", func() {
	Running()
	policy := ApplyBeforeFault(NewNamespace(), "limit: 2, period: 1h, subjects: [{kind: User, name: dev}]")
	KillReplicas()
	next := StartSuccessor(policy)
	Eventually(DegradedOf(policy)).Should(And(BeFault(v1alpha1.ReasonCountsLost), Say("crash")))
	Terminate(next)

	Expect(StartSuccessor(policy).Metric("sluice_fault", v1alpha1.ReasonCountsLost)).To(BeEquivalentTo(1))
	clock.Step(5 * time.Minute)
	Eventually(DegradedOf(policy)).Should(BeExact())
	Expect(StatusOf(policy).LastDegradedTime).To(BeNil())
})
