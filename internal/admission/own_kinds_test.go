package admission_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("A write to one of Sluice's own kinds", func() {
	const (
		everything = `resourceRules: [{resources: ["*/*"], operations: ["*"]}]`
		everybody  = `subjects: [{kind: Group, name: "system:authenticated"}], ` + everything
		sluice     = "system:serviceaccount:sluice-system:sluice"
		addOn      = "system:serviceaccount:kube-system:add-on"
	)
	to := func(operation v1alpha1.Operation, resource string) writes.Change {
		return writes.To(operation, v1alpha1.GroupName, resource)
	}
	isCharged := func(p *policy.Policy, changes ...writes.Change) bool {
		GinkgoHelper()
		Expect(p.Err).NotTo(HaveOccurred())
		protection := exemption.DefaultProtection()
		protection.OwnUser, protection.OwnNamespace = sluice, "sluice-system"
		assessor := policytest.NewAssessor(exemption.NewTable(protection, nil))
		assessment := assessor.Assess(policy.NewSnapshot([]*policy.Policy{p}), writes.New(changes...))
		Expect(assessment.Skip).To(BeElementOf(admission.Skip(""), admission.SkipExempt, admission.SkipFree))
		return len(assessment.Charges) > 0
	}
	admin, clusterScoped := writes.By("admin", "system:masters"), writes.In("")
	terminating := writes.Objects(nil, &policy.Object{Terminating: true, Finalizers: 1})

	DescribeTable("is refused by a ban", func(changes ...writes.Change) {
		Expect(isCharged(policytest.Compile("", "ban", "limit: 0, "+everybody), changes...)).To(BeTrue())
	},
		Entry("if it rewrites a tenant's policy", to("UPDATE", "ratelimitpolicies")),
		Entry("if it creates one", to("CREATE", "ratelimitpolicies")),
		Entry("if it rewrites the status of one", to("UPDATE", "ratelimitpolicies/status")),
		Entry("if a person rewrites one", to("UPDATE", "ratelimitpolicies"), writes.By("dev")),
		Entry("if an account rewrites a cluster policy", to("UPDATE", "clusterratelimitpolicies"), clusterScoped),
		Entry("if an account makes a grant", to("CREATE", "ratelimitgrants"), clusterScoped),
		Entry("if it deletes a terminating policy in a way that stores it again", to("DELETE", "ratelimitpolicies"), terminating, writes.Propagating("Orphan")),
	)

	DescribeTable("passes a ban", func(changes ...writes.Change) {
		Expect(isCharged(policytest.Compile("", "ban", "limit: 0, "+everybody), changes...)).To(BeFalse())
	},
		Entry("if a person mends a cluster policy", to("UPDATE", "clusterratelimitpolicies"), clusterScoped, admin),
		Entry("if a person makes a grant", to("CREATE", "ratelimitgrants"), clusterScoped, admin),
		Entry("if it deletes a tenant's policy", to("DELETE", "ratelimitpolicies"), writes.Objects(nil, &policy.Object{})),
		Entry("if it deletes a cluster policy", to("DELETE", "clusterratelimitpolicies"), clusterScoped, writes.Objects(nil, &policy.Object{})),
		Entry("if it removes the finalizer that holds up a delete", to("UPDATE", "ratelimitpolicies"),
			writes.Objects(&policy.Object{Terminating: true}, &policy.Object{Terminating: true, Finalizers: 1})),
		Entry("if Sluice writes a status", to("UPDATE", "ratelimitpolicies/status"), writes.By(sluice)),
		Entry("if a protected account makes it", to("UPDATE", "ratelimitpolicies"), writes.By(addOn)),
		Entry("in a protected namespace", to("UPDATE", "ratelimitpolicies"), writes.In("kube-system")),
	)

	DescribeTable("meets a ban with includeProtected", func(account string, want bool) {
		namespace, name, _ := policy.ServiceAccount(account)
		ban := policytest.Compile("", "ban", "limit: 0, includeProtected: true, subjects: [{kind: ServiceAccount, namespace: "+namespace+", name: "+name+"}], "+everything)
		Expect(isCharged(ban, to("UPDATE", "ratelimitpolicies/status"), writes.By(account))).To(Equal(want))
	}, Entry("on a protected account", addOn, true), Entry("but never one on Sluice", sluice, false))

	DescribeTable("passes every other policy", func(namespace, spec string) {
		Expect(isCharged(policytest.Compile(namespace, "p", spec), to("UPDATE", "ratelimitpolicies"))).To(BeFalse())
	},
		Entry("with a limit above 0", "", "limit: 1, "+everybody),
		Entry("with no subjects", "", "limit: 0, "+everything),
		Entry("of a tenant's", "team-a", "limit: 0, "+everybody),
		Entry("with includeProtected", "", "limit: 0, includeProtected: true, resourceRules: [{resources: [ratelimitpolicies], operations: [UPDATE]}]"),
	)
})
