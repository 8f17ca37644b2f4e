package policy_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("Compiling", func() {
	DescribeTable("fails on what this binary does not know, and names it", func(spec, cause string) {
		p := policytest.Compile("", "p", spec)
		Expect(p.Err).To(MatchError(ContainSubstring(cause)))
		_, err := p.Mismatch(writes.New(), tiers)
		Expect(err).To(MatchError(p.Err), "an invalid policy must match no write")
	},
		func(spec, _ string) string { return spec },
		Entry(nil, "colour: red", `unknown field "colour"`),
		Entry(nil, "unit: GiB", `spec.unit: Unsupported value: "GiB"`),
		Entry(nil, "includeProtected: true", "includeProtected"),
		Entry(nil, "matchConditions: [{name: a, expression: 'a =='}]", "matchConditions"),
		Entry(nil, "Limit: 5", `unknown field "Limit"`),
		Entry(nil, "overrides: [{name: a, limit: 1, expiresAt: never}]", `unknown field "overrides[0].expiresAt"`),
		Entry(nil, "resourceRules: [{resources: [pods], scope: Cluster}]", `unknown field "resourceRules[0].scope"`),
		Entry(nil, "limit: 5Mi", "limit of type int32"),
		Entry(nil, "limit: 2000000", "want 0 to 1000000"),
		Entry(nil, "overrides: [{name: a, limit: 2000000}]", "spec.overrides[0]: "),
		Entry(nil, "period: 1d", `spec.period: Invalid value: "1d"`),
		Entry(nil, "period: 1500ms", `spec.period: Invalid value: "1500ms"`),
		Entry(nil, "per: [Policy, User]", "Policy must stand alone"),
		Entry(nil, "objectSelector: {matchExpressions: [{key: a, operator: Exists, values: [x]}]}", "no other operator takes any"),
		Entry(nil, "algorithm: Newer", `spec.algorithm: Unsupported value: "Newer"`),
		Entry(nil, "mode: Shadow", `spec.mode: Unsupported value: "Shadow"`),
		Entry(nil, `per: [User, "NodeLabel:zone"]`, `spec.per[1]: Unsupported value: "NodeLabel:"`),
		Entry(nil, "subjects: [{kind: Node, name: a}]", "spec.subjects[0].kind"),
		Entry(nil, "excludeSubjects: [{kind: Node, name: a}]", "spec.excludeSubjects[0].kind"),
		Entry(nil, "overrides: [{name: a, limit: 1, subjects: [{kind: Node, name: a}]}]", "spec.overrides[0].subjects[0].kind"),
		Entry(nil, "resourceRules: [{resources: [pods], operations: [GET]}]", "spec.resourceRules[0].operations[0]"),
		Entry(nil, "excludeResourceRules: [{resources: [pods], operations: [GET]}]", "spec.excludeResourceRules[0].operations[0]"),
		Entry(nil, "objectSelector: {matchExpressions: [{key: a, operator: Gt}]}", "spec.objectSelector.matchExpressions[0].operator"),
		Entry(nil, "namespaceSelector: {matchExpressions: [{key: a, operator: Gt}]}", "spec.namespaceSelector.matchExpressions[0].operator"),
	)

	It("keeps the buckets of a policy that gains a field which it does not know", func() {
		Expect(policytest.Compile("", "p", "message: hello").BucketGroup).To(Equal(policytest.Compile("", "p", "").BucketGroup))
	})
})

var _ = DescribeTable("A brake at 1000M", func(size int, stoodBy, standsBy bool) {
	Expect(policytest.Compile("", "p", "enforceWhen: {storageAbove: 1000M}").BelowThreshold(int64(size), stoodBy)).To(Equal(standsBy))
},
	Entry("stands by at that size", 1_000_000_000, true, true),
	Entry("engages above it", 1_000_000_001, true, false),
	Entry("stays engaged at 90% of it", 900_000_000, false, false),
	Entry("stands by again below that", 899_999_999, false, true),
)
