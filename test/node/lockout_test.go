//go:build linux && node

package node_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/test/internal/cluster"
)

var _ = Describe("With the administrator locked out of deletes,", func() {
	const held = 80
	var (
		namespace string
		pod       corev1.Pod
	)
	living := func(ctx context.Context) (claims []corev1.PersistentVolumeClaim) {
		for _, claim := range must(kube.Core.CoreV1().PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})).Items {
			if claim.DeletionTimestamp == nil {
				claims = append(claims, claim)
			}
		}
		return claims
	}
	deleteOne := func(ctx context.Context) error { return kube.Client.Delete(ctx, &living(ctx)[0]) }
	signal := func(ctx context.Context, name string) { must(kube.Exec(ctx, "kill", "-"+name, must(kube.PID(&pod)))) }
	expectHeld := func(ctx context.Context) {
		GinkgoHelper()
		Expect(deleteOne(ctx)).To(MatchError(ContainSubstring(`failed calling webhook "` + registration.LockoutWebhook)))
		Expect(living(ctx)).To(HaveLen(held))

		By("letting every other write pass")
		kubectl(ctx, "create", "configmap", "young", "--namespace", namespace)
		kubectl(ctx, "delete", "configmap", "young", "--namespace", namespace)
		kubectl(ctx, "delete", "configmap", "old", "--namespace", namespace, "--as", "alice", "--as-group", "system:masters")
	}

	BeforeEach(func(ctx context.Context) {
		pod, namespace = install(ctx)[0], newNamespace(ctx)
		Expect(pod.Spec.Priority).To(HaveValue(BeEquivalentTo(1_000_000_000)))
		kubectl(ctx, "create", "configmap", "old", "--namespace", namespace)
		for i := range held + 2 {
			Expect(kube.Client.Create(ctx, &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("data-", i)},
				Spec: corev1.PersistentVolumeClaimSpec{
					AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
					Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
				},
			})).To(Succeed())
		}
		enforce(ctx, v1alpha1.PolicySpec{
			Unit: v1alpha1.UnitLosses, OlderThan: "0s", Limit: 20, Period: "24h", Per: []v1alpha1.Dimension{v1alpha1.PerUser}, IncludeProtected: true, Lockout: "UntilReset",
		})
		DeferCleanup(func(ctx context.Context) { kubectl(ctx, "delete", "sll", "--all") })
		Expect([]error{deleteOne(ctx), deleteOne(ctx), deleteOne(ctx)}).To(HaveExactElements(Succeed(), Succeed(), MatchError(ContainSubstring("the budget is shut"))))

		// What is created after the second in which the lockout began counts as young.
		since := time.Now()
		Eventually(kubectl).WithArguments(ctx, "get", "validatingwebhookconfiguration", cluster.Release, "--output=jsonpath={.webhooks[*].name}").
			Should(ContainSubstring(registration.LockoutWebhook))
		Eventually(time.Since).WithArguments(since).Should(BeNumerically(">", 2*time.Second))
	})

	It("the claims stay while Sluice is killed, it comes back, and helm uninstall leaves nothing that blocks", func(ctx context.Context) {
		scale := func(replicas string) {
			kubectl(ctx, "scale", "deployment", cluster.Release, "--namespace", cluster.Namespace, "--replicas", replicas)
		}
		signal(ctx, "STOP")
		scale("0") // so that the kubelet does not start it again at once
		signal(ctx, "KILL")
		Eventually(ctx, sluicePods).Should(BeEmpty())
		expectHeld(ctx)

		scale("1")
		Eventually(ctx, deleteOne).Should(MatchError(ContainSubstring("the budget is shut")))
		Expect(living(ctx)).To(HaveLen(held))

		pod = onlyReadyPod(ctx)
		signal(ctx, "KILL")
		uninstall(ctx)
		Eventually(ctx, releaseObjects).Should(BeEmpty())
		Eventually(ctx, deleteOne).Should(Succeed())
	})

	It("they stay while it is paused and once it goes on, and the emergency stop lets them go", func(ctx context.Context) {
		signal(ctx, "STOP")
		DeferCleanup(signal, "CONT")
		expectHeld(ctx)

		signal(ctx, "CONT")
		Eventually(ctx, deleteOne).Should(MatchError(ContainSubstring("the budget is shut")))
		Expect(living(ctx)).To(HaveLen(held))

		signal(ctx, "STOP")
		kubectl(ctx, "delete", "validatingwebhookconfiguration", cluster.Release)
		Eventually(ctx, deleteOne).Should(Succeed())
	})
})
