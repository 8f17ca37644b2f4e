package harness

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
)

// SubmitGrant creates a grant on a policy, which lasts for the spec. The rest of its spec is written as for Submit.
func SubmitGrant(policy client.Object, spec string) *v1alpha1.RateLimitGrant {
	GinkgoHelper()
	g := &v1alpha1.RateLimitGrant{ObjectMeta: metav1.ObjectMeta{GenerateName: "grant-"}}
	Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &g.Spec)).To(Succeed())
	g.Spec.Policy = v1alpha1.PolicyReference{Namespace: policy.GetNamespace(), Name: policy.GetName()}
	Create(g)
	DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(Kube.Client.Delete(ctx, g)) })
	return g
}

// Grant submits a grant, and waits until it is in force.
func Grant(policy client.Object, spec string) *v1alpha1.RateLimitGrant {
	GinkgoHelper()
	g := SubmitGrant(policy, spec)
	AwaitGrant(g, v1alpha1.ReasonActive)
	return g
}

// AwaitGrant waits until a grant's Ready condition has a reason.
func AwaitGrant(g *v1alpha1.RateLimitGrant, reason string) {
	GinkgoHelper()
	Eventually(func() ([]metav1.Condition, error) {
		err := Kube.Client.Get(context.Background(), client.ObjectKeyFromObject(g), g)
		return g.Status.Conditions, err
	}).Should(ConsistOf(And(HaveField("Type", v1alpha1.ConditionReady), HaveField("Reason", reason))))
}
