package policy_test

import (
	"fmt"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/storetest"
	"sluice.dev/sluice/internal/testkit/writes"
)

func mismatch(p *policy.Policy, w *policy.Write) string {
	GinkgoHelper()
	field, err := p.Mismatch(w, tiers)
	Expect(err).NotTo(HaveOccurred())
	return field
}

func tiers(namespace string) map[string]string {
	return map[string]map[string]string{"team-a": {"tier": "tenant"}, "team-b": {"tier": "gold"}}[namespace]
}

var _ = Describe("Matching", func() {
	const applies, rules = "", "spec.resourceRules"
	web := &policy.Object{Labels: map[string]string{"app": "web"}}

	DescribeTable("names the field that decides", func(spec, field string, changes ...writes.Change) {
		Expect(mismatch(policytest.Compile("", "p", spec), writes.New(changes...))).To(Equal(field))
	},
		Entry("any create by default", "", applies, writes.To("CREATE", "batch", "jobs")),
		Entry("no update by default", "", rules, writes.To("UPDATE", "", "pods")),
		Entry("no subresource under *", "", rules, writes.To("CREATE", "", "pods/eviction")),
		Entry("a subresource under */*", `resourceRules: [{resources: ["*/*"], operations: ["*"]}]`, applies, writes.To("CONNECT", "", "pods/exec")),
		Entry("pods under pods/*", `resourceRules: [{resources: [pods/*], operations: [CREATE]}]`, applies),
		Entry("no parent under */status", `resourceRules: [{resources: ["*/status"], operations: ["*"]}]`, rules),
		Entry("no other group", `resourceRules: [{apiGroups: [apps], resources: [pods]}]`, rules),
		Entry("no Event under *", "", rules, writes.To("CREATE", "", "events")),
		Entry("no Event under */*", `resourceRules: [{resources: ["*/*"], operations: ["*"]}]`, rules, writes.To("CREATE", "events.k8s.io", "events")),
		Entry("Events in their other spelling", `resourceRules: [{apiGroups: [""], resources: [events]}]`, applies, writes.To("CREATE", "events.k8s.io", "events")),
		Entry("another group's events under *", "", applies, writes.To("CREATE", "example.com", "events")),
		Entry("a workload controller's create under *", "", applies, writes.By(writes.ReplicaSets)),
		Entry("no workload controller's delete under *", `resourceRules: [{resources: ["*"], operations: ["*"]}]`, rules,
			writes.By(writes.ReplicaSets), writes.To("DELETE", "", "pods")),
		Entry("no workload controller's update under */status", `resourceRules: [{resources: ["*/status"], operations: ["*"]}]`, rules,
			writes.By(writes.ReplicaSets), writes.To("UPDATE", "apps", "replicasets/status")),
		Entry("a workload controller's delete by name", `resourceRules: [{resources: [pods/*], operations: ["*"]}]`, applies,
			writes.By(writes.ReplicaSets), writes.To("DELETE", "", "pods")),
		Entry("every operation of an exclusion", `resourceRules: [{resources: ["*"], operations: ["*"]}], excludeResourceRules: [{resources: [pods]}]`,
			"spec.excludeResourceRules", writes.To("DELETE", "", "pods")),
		Entry("an account by pattern", `subjects: [{kind: ServiceAccount, namespace: "team-*", name: "runner-*"}]`, applies),
		Entry("no user as an account", `subjects: [{kind: ServiceAccount, namespace: "*", name: "*"}]`, "spec.subjects", writes.By("dev")),
		Entry("an account as a user", `subjects: [{kind: User, name: "system:serviceaccount:*"}]`, applies),
		Entry("no part of a username", `subjects: [{kind: User, name: dev}]`, "spec.subjects", writes.By("developer")),
		Entry("a group", `subjects: [{kind: Group, name: ops}]`, applies, writes.By("dev", "ops")),
		Entry("no excluded subject", `excludeSubjects: [{kind: Group, name: ops}]`, "spec.excludeSubjects", writes.By("dev", "ops")),
		Entry("a namespace by label", `namespaceSelector: {matchLabels: {tier: tenant}}`, applies),
		Entry("no other label", `namespaceSelector: {matchExpressions: [{key: tier, operator: In, values: [gold]}]}`, "spec.namespaceSelector"),
		Entry("a missing label under NotIn", `namespaceSelector: {matchExpressions: [{key: tier, operator: NotIn, values: [""]}]}`, applies, writes.In("bare")),
		Entry("no missing label under Exists", `namespaceSelector: {matchExpressions: [{key: tier, operator: Exists}]}`, "spec.namespaceSelector", writes.In("bare")),
		Entry("any namespace without a key that no label can have", `namespaceSelector: {matchExpressions: [{key: a..b/c, operator: DoesNotExist}]}`, applies),
		Entry("nothing cluster-scoped under a selector", `namespaceSelector: {}`, "spec.namespaceSelector", writes.In("")),
		Entry("no Namespace under a selector", `namespaceSelector: {}`, "spec.namespaceSelector", writes.To("CREATE", "", "namespaces")),
		Entry("the labels of the old object", `objectSelector: {matchLabels: {app: web}}`, applies, writes.Objects(&policy.Object{}, web)),
		Entry("no object without the labels", `objectSelector: {matchLabels: {app: web}}`, "spec.objectSelector"),
		Entry("no label under DoesNotExist", `objectSelector: {matchExpressions: [{key: app, operator: DoesNotExist}]}`, "spec.objectSelector", writes.Objects(web, nil)),
	)

	It("keeps a namespaced policy, and its accounts, to its namespace", func() {
		p := policytest.Compile("team-a", "p", `subjects: [{kind: ServiceAccount, name: "*"}]`)
		Expect(mismatch(p, writes.New())).To(BeEmpty())
		Expect(mismatch(p, writes.New(writes.In("team-b")))).To(Equal("metadata.namespace"))
		Expect(mismatch(p, writes.New(writes.To("CREATE", "", "namespaces")))).To(Equal("metadata.namespace"))
		Expect(mismatch(p, writes.New(writes.By("system:serviceaccount:team-b:x")))).To(Equal("spec.subjects"))
	})

	It("treats * as any text, and nothing else as special", func() {
		text := rapid.StringMatching(`[ab.?\[\\\n*]{0,6}`)
		storetest.Property(func(t *rapid.T) {
			pattern, user := text.Draw(t, "pattern"), text.Draw(t, "user")
			p := policytest.Compile("", "p", fmt.Sprintf("subjects: [{kind: User, name: %q}]", pattern))
			want := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(user)
			applies := mismatch(p, writes.New(writes.By(user))) == ""
			NewWithT(t).Expect(applies).To(Equal(want))
		})
	})

	It("takes the first override whose subjects and selector both match", func() {
		p := policytest.Compile("", "p", `limit: 5, burst: 9, overrides: [
			{name: both, subjects: [{kind: Group, name: ops}], namespaceSelector: {matchLabels: {tier: gold}}, limit: 70, burst: 80},
			{name: ops, subjects: [{kind: Group, name: ops}], limit: 50}]`)
		limitOf := func(changes ...writes.Change) []int {
			m := p.Match(writes.New(changes...), tiers)
			return []int{m.Limit.Requests, m.Limit.Burst}
		}
		Expect(limitOf(writes.In("team-b"))).To(Equal([]int{5, 9}))
		Expect(limitOf(writes.By("dev", "ops"))).To(Equal([]int{50, 0}))
		Expect(limitOf(writes.By("dev", "ops"), writes.In("team-b"))).To(Equal([]int{70, 80}))
	})
})
