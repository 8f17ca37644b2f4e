package policy_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/storetest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("The candidates for a write", func() {
	It("have every policy that matches it, once and in order", func() {
		storetest.Property(func(t *rapid.T) {
			var policies []*policy.Policy
			for i := range rapid.IntRange(1, 8).Draw(t, "policies") {
				policies = append(policies, policytest.Draw(t, fmt.Sprint("p", i)), policytest.Compile("", fmt.Sprint("s", i), "namespaceSelector: "+rapid.SampledFrom([]string{
					"{}", "{matchLabels: {tier: gold}}", "{matchExpressions: [{key: tier, operator: In, values: [gold, tenant, gold]}]}",
					"{matchExpressions: [{key: tier, operator: NotIn, values: [gold]}]}", "{matchExpressions: [{key: tier, operator: Exists}]}",
				}).Draw(t, "selector")))
			}
			snapshot := policy.NewSnapshot(policies)
			for range 20 {
				w := writes.Draw(t)
				matching := func(policies []*policy.Policy) (keys []string) {
					for _, p := range policies {
						if field, _ := p.Mismatch(w, tiers); field == "" {
							keys = append(keys, p.Key())
						}
					}
					return keys
				}
				NewWithT(t).Expect(matching(slices.Collect(snapshot.Candidates(w, tiers)))).To(Equal(matching(snapshot.Policies())))
			}
		})
	})

	DescribeTable("leave out the cluster policies for others", func(spec, own string) {
		const shared = "resourceRules: [{resources: [pods]}], "
		policies := []*policy.Policy{policytest.Compile("", "own", shared+fmt.Sprintf(spec, own))}
		for i := range 100 {
			policies = append(policies, policytest.Compile("", fmt.Sprint("p", i), shared+fmt.Sprintf(spec, fmt.Sprint("other-", i))))
		}
		candidates := policy.NewSnapshot(policies).Candidates(writes.New(writes.By(writes.Runner, "ops")), tiers)
		Expect(slices.Collect(candidates)).To(HaveExactElements(HaveField("Name", "own")))
	},
		Entry("by account", "subjects: [{kind: ServiceAccount, namespace: team-a, name: %s}]", "runner-1"),
		Entry("by the namespace of accounts", `subjects: [{kind: ServiceAccount, namespace: %s, name: "*"}]`, "team-a"),
		Entry("by group", "subjects: [{kind: Group, name: %s}]", "ops"),
		Entry("by a namespace's label", "namespaceSelector: {matchLabels: {tier: %s}}", "tenant"),
	)
})
