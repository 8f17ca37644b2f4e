package main

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/policytest"
)

const widgets = "---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}," +
	" spec: {group: example.com, scope: Cluster, names: {plural: widgets, kind: Widget}, versions: [{name: v1, subresources: {status: {}}}]}}\n"

var _ = Describe("validate", func() {
	validate := func(text string) (string, error) { return run(text, "validate", "-f", "-") }
	policy := func(spec string) string { return clusterPolicy("p", "limit: 5, period: 1m, "+spec) }
	grant := func(spec string) string {
		return "---\n{apiVersion: sluice.dev/v1alpha1, kind: RateLimitGrant, metadata: {name: g}, spec: {policy: {name: p}, namespaces: [a], " + spec + "}}\n"
	}
	const later = `, expiresAt: "2200-01-01T00:00:00Z"`

	It("passes the samples", func() {
		Expect(run("", "validate", "-f", "../../config/samples")).To(ContainSubstring("Found no error in 16 policies"))
	})

	DescribeTable("passes a storage guard", func(spec string) {
		Expect(validate("---\n{apiVersion: sluice.dev/v1alpha1, kind: StorageGuard, metadata: {name: cluster}" + spec + "}")).To(ContainSubstring("and the storage guard."))
	}, Entry(nil, ""), Entry(nil, ", spec: {quota: 8G}"), Entry(nil, ", spec: {quota: 8Gi}"), Entry(nil, ", spec: {quota: 8589934592}"))

	DescribeTable("refuses the storage guard", func(manifest, cause string) {
		output, err := validate("---\n" + manifest)
		Expect(err).To(HaveOccurred())
		Expect(output).To(ContainSubstring(cause))
	}, policytest.InvalidGuards())

	It("takes objects whose names the API server would generate", func() {
		reset := func(prefix string) string {
			return strings.Replace(grant("reset: true"), "name: g", "generateName: "+prefix, 1)
		}
		Expect(validate(policy("per: [Namespace]") + reset("p-") + reset("p-"))).To(ContainSubstring("and 2 grants"))
		out, _ := validate(policy("per: [Namespace]") + reset("P_"))
		Expect(out).To(ContainSubstring(`RateLimitGrant "P_": metadata.name: Invalid value`))
	})

	It("reports every problem, with its file and line", func() {
		first := file(`apiVersion: sluice.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: a}
spec:
  limit: 5
  period: 1d
  brust: 2
---
apiVersion: v1
kind: List
items:
  - apiVersion: sluice.dev/v1alpha1
    kind: RateLimitPolicy
    metadata: {name: b}
    spec:
      limit: 5
      period: 1m
      resourceRules:
        - resources:
            - pods
            - nodes
        - resources: [secrts]
`)
		output, err := run("a: b\nc: d: e\n", "validate", "-f", first, "-f", "-")
		Expect(err).To(MatchError("the files have 5 errors"))
		Expect(strings.Split(strings.TrimSpace(output), "\n")).To(HaveExactElements(
			HavePrefix(first+`:6: error: RateLimitPolicy "a": spec.period: `),
			Equal(first+`:7: error: RateLimitPolicy "a": unknown field "spec.brust"`),
			MatchRegexp(`:21: error: .*nodes is cluster-scoped`),
			MatchRegexp(`:22: error: .*Did you mean "secrets"`),
			HavePrefix("standard input:2: error: this is not valid YAML"),
		))
	})

	DescribeTable("fails, with the cluster's hint,", func(text, hint string) {
		output, err := validate(text)
		Expect(err).To(MatchError("the files have 1 error"))
		Expect(output).To(ContainSubstring(hint))
	},
		Entry("a typo", policy("resourceRules: [{resources: [deploymnets]}]"), `Did you mean "deployments" in "apps"?`),
		Entry("a kind", policy("resourceRules: [{resources: [Deployment]}]"), `Did you mean "deployments" in "apps"?`),
		Entry("the wrong group", policy(`resourceRules: [{apiGroups: [""], resources: [deployments]}]`), `Did you mean "deployments" in "apps"?`),
		Entry("a mistyped group", policy(`resourceRules: [{apiGroups: [networking.k8.io], resources: [ingresses]}]`), `in "networking.k8s.io"?`),
		Entry("the wrong operation", policy("resourceRules: [{resources: [pods/exec], operations: [CREATE]}]"), "write any of [CONNECT]"),
		Entry("only protected writers", policy(`subjects: [{kind: Group, name: "system:nodes"}]`), "Every subject is protected"),
		Entry("a typo in a custom resource", widgets+policy("resourceRules: [{apiGroups: [example.com], resources: [widget]}]"), `Did you mean "widgets"`),
		Entry("a condition that does not compile", policy(`matchConditions: [{name: a, expression: "1 +"}]`), "spec.matchConditions[0].expression"),
		Entry("a grant that its CRD refuses", policy("")+grant("limit: 9"), `RateLimitGrant "g"`),
		Entry("a grant that its policy cannot take", policy("algorithm: FixedWindow")+grant("limit: 9, burst: 9"+later), "has no burst"),
		Entry("a name that would act on a terminal", clusterPolicy(`"a\e[2J"`, "limit: 5, period: 1m"), `"a\x1b[2J"`),
	)

	DescribeTable("passes", func(text, want string) { Expect(validate(text)).To(MatchRegexp(want)) },
		Entry("a custom resource with its CRD", widgets+policy("resourceRules: [{resources: [widgets/status], operations: [UPDATE]}]"), "^Found no error in 1 policy"),
		Entry("one without, with a warning", policy("resourceRules: [{apiGroups: [example.com], resources: [widgets]}]"), ":2: warning: .*not checked"),
		Entry("an exclusion that does nothing, with a warning", policy("excludeResourceRules: [{resources: [pod]}]"), "warning: .*An exclusion does nothing"),
		Entry("an expired policy, with a warning", policy(`expiresAt: "2001-01-01T00:00:00Z"`), "warning: .*expired at 2001"),
		Entry("a grant alone, with a warning", grant("limit: 9"+later), "warning: .*no valid policy p"),
	)

	It("fails if there is nothing to check", func() {
		Expect(validate(widgets)).Error().To(MatchError(ContainSubstring("found no policy")))
	})
})

var _ = DescribeTable("explain, from files, knows which resources are cluster-scoped", func(resource, want string) {
	Expect(run(widgets+clusterPolicy("p", "limit: 5, period: 1m"), "explain", "-f", "-", "--as", "dev", "create", resource)).To(HavePrefix("CREATE " + want))
},
	Entry(nil, "customresourcedefinitions", "customresourcedefinitions.apiextensions.k8s.io (cluster-scoped)"),
	Entry(nil, "apiservices", "apiservices.apiregistration.k8s.io (cluster-scoped)"),
	Entry(nil, "validatingwebhookconfigurations", "validatingwebhookconfigurations.admissionregistration.k8s.io (cluster-scoped)"),
	Entry(nil, "widgets", "widgets.example.com (cluster-scoped)"),
	Entry(nil, "deploy", "deployments.apps in namespace default"),
)
