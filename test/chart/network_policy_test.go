package chart_test

import (
	"os"
	"regexp"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

var _ = DescribeTable("The NetworkPolicy that the manual gives for GKE and AKS", func(namespace string, pod labels.Set, admitted bool) {
	manual, err := os.ReadFile("../../docs/security.md")
	Expect(err).NotTo(HaveOccurred())
	example := regexp.MustCompile("```yaml\n(networkPolicy:[^`]*)```").FindStringSubmatch(string(manual))
	Expect(example).NotTo(BeEmpty(), "the manual has no values for a NetworkPolicy")
	rule := rendered[networkingv1.NetworkPolicy]("networkpolicy.yaml", valuesFile(example[1])).Spec.Ingress[0]
	Expect(rule.Ports[0].Port.String()).To(Equal("webhook"))

	selects := func(selector *metav1.LabelSelector, set labels.Set) bool {
		Expect(selector).NotTo(BeNil(), "a peer must name both the namespace and the pods")
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		Expect(err).NotTo(HaveOccurred())
		return parsed.Matches(set)
	}
	Expect(slices.ContainsFunc(rule.From, func(peer networkingv1.NetworkPolicyPeer) bool {
		return selects(peer.NamespaceSelector, labels.Set{corev1.LabelMetadataName: namespace}) && selects(peer.PodSelector, pod)
	})).To(Equal(admitted))
},
	Entry("admits GKE's agent", "kube-system", labels.Set{"k8s-app": "konnectivity-agent"}, true),
	Entry("admits AKS's agent", "kube-system", labels.Set{"app": "konnectivity-agent"}, true),
	Entry("admits an aggregated API server", "openshift-apiserver", labels.Set{"apiserver": "true"}, true),
	Entry("keeps out another pod of kube-system", "kube-system", labels.Set{"k8s-app": "kube-dns"}, false),
	Entry("keeps out a tenant's pod with the agents' labels", "team", labels.Set{"app": "konnectivity-agent", "k8s-app": "konnectivity-agent"}, false),
)
