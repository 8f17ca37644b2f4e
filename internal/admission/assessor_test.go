package admission_test

import (
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("Assessing", func() {
	assess := func(w *policy.Write, policies ...*policy.Policy) admission.Assessment {
		return policytest.NewDecider(policytest.NewClock()).Assess(policy.NewSnapshot(policies), w)
	}

	DescribeTable("says at which step a write drops out", func(want admission.Skip, changes ...writes.Change) {
		assessment := assess(writes.New(changes...), policytest.Compile("", "p", `resourceRules: [{resources: [pods], operations: ["*"]}]`))
		Expect(assessment.Skip).To(Equal(want))
		Expect(assessment.Charges).To(BeEmpty())
	},
		Entry("a dry run", admission.SkipDryRun, writes.Change(func(w *policy.Write) { w.DryRun = true })),
		Entry("a protected namespace", admission.SkipExempt, writes.In("kube-system")),
		Entry("another resource", admission.SkipUnmatched, writes.To("CREATE", "", "secrets")),
		Entry("clean-up", admission.SkipFree, writes.To("DELETE", "", "pods"), writes.Objects(nil, &policy.Object{Terminating: true})),
	)

	It("reports a predicate that fails, and charges the other policies", func() {
		broken, failure := policytest.Compile("", "broken", ""), errors.New("no such key")
		broken.Predicates = append(broken.Predicates, policy.Predicate{
			Field: "spec.failing", Holds: func(*policy.Write, policy.NamespaceLabels) (bool, error) { return false, failure },
		})
		assessment := assess(writes.New(), broken, policytest.Compile("team-a", "sound", ""))
		Expect(assessment.Failures).To(HaveExactElements(admission.Failure{Policy: broken, Field: "spec.failing", Err: failure}))
		Expect(assessment.Charges).To(HaveExactElements(And(HaveField("Policy.Name", "sound"), HaveField("Cost", 1))))
	})
})
