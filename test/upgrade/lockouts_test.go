package upgrade_test

import (
	"context"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = It("A lockout under a starting policy of 0.2.0 becomes an object, holds while Sluice is down, and stops the upgrade that would end it", func(ctx context.Context) {
	const policies = "sluice-policies"
	release := installRelease("helm", "0.2.0")
	old, ns := startRelease(ctx, release), NewNamespace()
	helm := func(action, chart string, flags ...string) error {
		return ErrorOf(Kube.Run("", "helm", append([]string{action, policies, filepath.Join(filepath.Dir(chart), policies), "--namespace", cluster.Namespace}, flags...)...))
	}
	Expect(helm("install", release.Chart, "--set", "mode=Enforce")).To(Succeed())
	policy := &v1alpha1.ClusterRateLimitPolicy{ObjectMeta: metav1.ObjectMeta{Name: "claim-deletions"}}
	AwaitReady(policy)
	StoreOld(cluster.Manifests(30, cluster.ClaimManifest, "data", ns))
	deleteAll := func() error {
		return ErrorOf(KubectlAs("alice", "", "delete", "persistentvolumeclaims", "--all", "--wait=false", "-n", ns))
	}
	Expect(deleteAll()).To(MatchError(ContainSubstring("the budget is shut")))
	Eventually(StatusOf).WithArguments(policy).Should(HaveField("Lockouts", HaveLen(1)))
	since := policy.Status.Lockouts[0].Since

	rollOut(ctx, "helm", old)
	Eventually(Lockouts).Should(HaveExactElements(HaveField("Spec", And(HaveField("Policy", policy.Name), HaveField("User", "alice"), HaveField("Since", since)))))
	Expect(helm("upgrade", Kube.Chart, "--reset-then-reuse-values")).To(MatchError(ContainSubstring("claim-deletions has locked out alice since")))

	Eventually(WebhookEntries).Should(ContainElement(registration.LockoutWebhook))
	KillReplicas()
	Expect(deleteAll()).To(MatchError(ContainSubstring("failed calling webhook")))
	Expect(Living("persistentvolumeclaims", "-n", ns)).To(Equal(10))

	By("taking the step that the message gives")
	Start(1)
	Kubectl("delete", "sll", "--all")
	Eventually(helm).WithArguments("upgrade", Kube.Chart, "--reset-then-reuse-values").Should(Succeed())
	Expect(Kubectl("get", "cslp", "--output=name")).To(And(ContainSubstring("/namespace-losses"), Not(ContainSubstring("-deletions"))))
})
