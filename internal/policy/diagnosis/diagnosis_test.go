package diagnosis_test

import (
	"errors"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/testkit/policytest"
)

const (
	active      = v1alpha1.ReasonActive
	invalid     = v1alpha1.ReasonInvalid
	never       = v1alpha1.ReasonNeverMatches
	unknown     = v1alpha1.ReasonUnknownResource
	unreachable = v1alpha1.ReasonWebhookUnreachable
)

func diagnose(p *policy.Policy) diagnosis.Finding {
	GinkgoHelper()
	silent := &discovery.ErrGroupDiscoveryFailed{Groups: map[schema.GroupVersion]error{{Group: "metrics.example.com"}: errors.New("timeout")}}
	catalog, err := diagnosis.NewCatalog(policytest.Resources(), silent)
	Expect(err).NotTo(HaveOccurred())
	return diagnosis.Diagnose(p, policytest.Exemptions(), catalog)
}

func beFinding(reason, message string) OmegaMatcher {
	return And(HaveField("Reason", reason), HaveField("Message", MatchRegexp(message)))
}

var _ = DescribeTable("A policy is diagnosed", func(namespace, spec, reason, message string) {
	Expect(diagnose(policytest.Compile(namespace, "p", spec))).To(beFinding(reason, message))
},
	Entry("as sound", "a", "", active, `^Matching writes are counted\.$`),
	Entry("for a field of a newer Sluice", "a", "colour: red", invalid, `unknown field "colour".*upgrade Sluice`),
	Entry("in a protected namespace", "kube-system", "", never, "Namespace kube-system is never limited"),
	Entry("that selects a protected namespace", "", "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}", never, "never limited"),
	Entry("for protected writers", "", "subjects: [{kind: Group, name: 'system:nodes'}, {kind: User, name: 'eks:*'}]", never, "Every subject is protected"),
	Entry("for protected accounts that include a workload controller", "", `subjects: [{kind: ServiceAccount, namespace: kube-system, name: "*"}]`, active, `counted\.$`),
	Entry("for one writer who is not protected", "", "subjects: [{kind: Group, name: 'system:nodes'}, {kind: User, name: dev}]", active, `counted\.$`),
	Entry("that excludes its subjects", "a", `subjects: [{kind: ServiceAccount, name: ci-1}], excludeSubjects: [{kind: ServiceAccount, namespace: a, name: "ci-*"}]`, never, "leaves nobody"),
	Entry("that excludes everyone", "a", `excludeSubjects: [{kind: User, name: "*"}]`, never, "leaves nobody"),
	Entry("that excludes every group", "a", `excludeSubjects: [{kind: Group, name: "*"}]`, active, `counted\.$`),
	Entry("for a misspelled resource", "a", "resourceRules: [{resources: [pods, deploymnets]}]", unknown, `Did you mean "deployments" in "apps"`),
	Entry("for a short name", "a", "resourceRules: [{resources: [po]}]", unknown, `Did you mean "pods"`),
	Entry("for the group core", "a", `resourceRules: [{apiGroups: [core], resources: ["*"]}]`, unknown, `no API group "core". Did you mean ""`),
	Entry("for a group whose server is silent", "a", "resourceRules: [{apiGroups: [metrics.example.com], resources: [a]}]", active, `counted\.$`),
	Entry("for a cluster-scoped resource", "a", "resourceRules: [{resources: [nodes]}]", never, "write a ClusterRateLimitPolicy"),
	Entry("for a cluster-scoped resource under a selector", "", "namespaceSelector: {}, resourceRules: [{resources: [nodes]}]", never, "remove namespaceSelector"),
	Entry("for a limit on policies", "", "subjects: [{kind: User, name: dev}], resourceRules: [{resources: [ratelimitpolicies]}]", never, "never limited"),
	Entry("for a ban on policies", "", "limit: 0, subjects: [{kind: User, name: dev}], resourceRules: [{resources: [ratelimitpolicies]}]", active, `counted\.$`),
	Entry("for a read", "a", `resourceRules: [{resources: [pods/log], operations: ["*"]}]`, never, "can only be read"),
	Entry("for the wrong operation", "a", "resourceRules: [{resources: [pods/exec], operations: [CREATE]}]", never, `\[CONNECT\]`),
	Entry("for labels on an exec", "a", `objectSelector: {matchLabels: {a: b}}, resourceRules: [{resources: [pods/exec], operations: ["*"]}]`, never, "carries no labels"),
	Entry("for Lease renewals", "a", "resourceRules: [{resources: [leases], operations: [UPDATE]}]", never, "never limited"),
	Entry("for Events by wildcard", "a", `resourceRules: [{apiGroups: [events.k8s.io], resources: ["*"]}]`, never, "write events"),
	Entry("that excludes all that it names", "a", `resourceRules: [{resources: [pods]}], excludeResourceRules: [{resources: ["*"]}]`, never, "excludes all"),
	Entry("with one dead rule", "a", "resourceRules: [{resources: [nodes, pods]}]", active, `The rule for "nodes" never matches`),
	Entry("with one misspelled group", "a", `resourceRules: [{apiGroups: ["", aps], resources: ["*"]}]`, active, `Did you mean "apps"`),
	Entry("with a misspelled exclusion", "a", "excludeResourceRules: [{resources: [pod]}]", active, "An exclusion does nothing"),
)

var _ = It("has no catalog when discovery fails outright", func() {
	Expect(diagnosis.NewCatalog(policytest.Resources(), errors.New("refused"))).Error().To(MatchError("refused"))
})

var _ = Describe("Another manager's filters", func() {
	only := func(namespace string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: policy.BareNamespace(namespace)}
	}
	const remark = "has added a selector or a condition"

	DescribeTable("amend a finding", func(namespace, spec string, filters diagnosis.Filters, reason, message string) {
		p := policytest.Compile(namespace, "p", spec)
		Expect(filters.Amend(diagnose(p), p, policy.BareNamespace)).To(beFinding(reason, message))
	},
		Entry("not when they are empty", "", "", diagnosis.Filters{NamespaceSelector: &metav1.LabelSelector{}}, active, `^[^.]*\.$`),
		Entry("not when they select the policy's namespace", "a", "", diagnosis.Filters{NamespaceSelector: only("a")}, active, `^[^.]*\.$`),
		Entry("when they leave it out", "a", "", diagnosis.Filters{NamespaceSelector: only("b")}, unreachable, "leaves out namespace a"),
		Entry("not for a policy that is invalid anyway", "a", "colour: red", diagnosis.Filters{NamespaceSelector: only("b")}, invalid, "colour"),
		Entry("when they leave out some of the cluster", "", "", diagnosis.Filters{NamespaceSelector: only("b")}, active, remark),
		Entry("when they select objects", "a", "", diagnosis.Filters{ObjectSelector: only("b")}, active, remark),
		Entry("when there is a condition", "a", "", diagnosis.Filters{HasConditions: true}, active, remark),
	)
})

var _ = It("has one catalog, in whatever order discovery lists the resources", func() {
	want, err := diagnosis.NewCatalog(policytest.Resources(), nil)
	Expect(err).NotTo(HaveOccurred())
	lists := policytest.Resources()
	slices.Reverse(lists)
	slices.Reverse(lists[len(lists)-1].APIResources)
	Expect(diagnosis.NewCatalog(lists, nil)).To(Equal(want))
})
