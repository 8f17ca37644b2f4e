package integration_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientfeatures "k8s.io/client-go/features"
	clientfeaturestesting "k8s.io/client-go/features/testing"

	"sluice.dev/sluice/internal/informers"
	"sluice.dev/sluice/internal/policy"
	. "sluice.dev/sluice/test/internal/harness"
)

// paddedNamespace returns a namespace with one label among a thousand others.
func paddedNamespace(key, value string) string {
	GinkgoHelper()
	labels := map[string]string{key: value}
	for i := range 1000 {
		labels[fmt.Sprint("junk-", i)] = ""
	}
	return LabelledNamespace(labels)
}

var _ = DescribeTable("Of a namespace with too many labels, Sluice keeps those that policies read,", func(ctx context.Context, streams bool) {
	clientfeaturestesting.SetFeatureDuringTest(GinkgoTB(), clientfeatures.WatchListClient, streams)
	padded, ordinary := paddedNamespace("tier", "gold"), LabelledNamespace(map[string]string{"unread": "kept"})
	namespaces := Must(informers.NewNamespaces(ctx, Kube.Config))

	Expect(namespaces.Keep(ctx, policy.NamespaceLabelKeysOf(nil))).To(Succeed())
	Expect(namespaces.Labels(padded)).To(Equal(policy.BareNamespace(padded)))
	Expect(namespaces.Labels(ordinary)).To(HaveKeyWithValue("unread", "kept"))

	byTier := &policy.Policy{}
	byTier.Spec.Per = append(byTier.Spec.Per, "NamespaceLabel:tier")
	Expect(namespaces.Keep(ctx, policy.NamespaceLabelKeysOf([]*policy.Policy{byTier}))).To(Succeed())
	Expect(namespaces.Labels(padded)).To(And(HaveLen(2), HaveKeyWithValue("tier", "gold")))

	Patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: padded}}, `{"metadata":{"labels":{"tier":"silver"}}}`)
	Eventually(namespaces.Labels).WithArguments(padded).Should(And(HaveLen(2), HaveKeyWithValue("tier", "silver")))
},
	Entry("with streamed lists", true),
	Entry("with lists in pages", false),
)

var _ = It("Junk labels hide no label of a namespace from a new policy", func(ctx context.Context) {
	// Each policy reads a key that none before it has, so Sluice has dropped that label by then.
	specs := []string{
		"namespaceSelector: {matchLabels: {hidden-0: a}}",
		`matchConditions: [{name: c, expression: "namespaceObject != null && 'hidden-1' in namespaceObject.metadata.labels"}]`,
		`matchConditions: [{name: c, expression: "namespaceObject != null && 'hidden-' + '2' in namespaceObject.metadata.labels"}]`,
	}
	var namespaces []string
	for i := range specs {
		namespaces = append(namespaces, paddedNamespace(fmt.Sprint("hidden-", i), "a"))
	}
	tenant := []string{paddedNamespace("hidden-tenant", "a"), paddedNamespace("hidden-tenant", "a")}
	Running()

	Apply("", "limit: 1, period: 24h, per: ['NamespaceLabel:hidden-tenant'], subjects: [{kind: User, name: tenant}]")
	Expect(Admitted(User(tenant[0], "tenant"), 1) + Admitted(User(tenant[1], "tenant"), 1)).To(Equal(1))
	for i, spec := range specs {
		Expect(User(namespaces[i], "dev").Create(ctx)).To(Succeed(), spec)
		Apply("", "limit: 0, period: 1h, "+spec)
		Expect(User(namespaces[i], "dev").Create(ctx)).To(BeThrottled(), spec)
	}
})
