package integration_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A new replica", func() {
	const account = "system:serviceaccount:" + cluster.Namespace + ":" + cluster.Release
	// revoke takes rules out of Sluice's ClusterRole, and waits until a request is no longer allowed.
	revoke := func(ctx context.Context, rule func(rbacv1.PolicyRule) bool, verb, resource string) {
		GinkgoHelper()
		role := Must(Kube.Core.RbacV1().ClusterRoles().Get(ctx, cluster.Release, metav1.GetOptions{}))
		role.Rules = slices.DeleteFunc(role.Rules, rule)
		Expect(Kube.Client.Update(ctx, role)).To(Succeed())
		Eventually(func() string {
			answer, _ := Kube.Run("", "kubectl", "auth", "can-i", verb, resource, "--as", account)
			return answer
		}).Should(HavePrefix("no"))
	}
	BeforeEach(func() { Install() })

	It("waits unready for a CRD and a right, names them, and writes nothing meanwhile", func(ctx context.Context) {
		Kubectl("delete", "crd", "ratelimitgrants.sluice.dev")
		revoke(ctx, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "leases") }, "list", "leases")
		replica := StartUnready(cluster.ReplicaOptions{})
		Eventually(replica.Log).Should(ContainSubstring(
			`"crds":["ratelimitgrants.sluice.dev"],"rights":["list leases.coordination.k8s.io in namespace kube-system"]`))
		Expect(replica.Ready()).To(MatchError(ContainSubstring("500")))
		Expect(cluster.Get("http://" + replica.Health + "/healthz")).To(Equal("ok"))
		Expect(Configuration().Webhooks[0].ClientConfig.Service.Path).To(BeNil())

		Reapply()
		Eventually(replica.Ready).Should(Succeed())
	})

	It("starts with no webhook configuration and with the API server's metrics hidden", func(ctx context.Context) {
		Kubectl("delete", "validatingwebhookconfiguration", cluster.Release)
		revoke(ctx, func(rule rbacv1.PolicyRule) bool { return len(rule.NonResourceURLs) > 0 }, "get", "/metrics")
		Start(1)
		policy := Submit(NewNamespace(), "limit: 1, period: 1h")
		AwaitCondition(policy, v1alpha1.ConditionReady, v1alpha1.ReasonWebhookMissing)
		Expect(AwaitCondition(policy, v1alpha1.ConditionDegraded, v1alpha1.ReasonUnverified)).To(ContainSubstring("may not read"))
	})
})
