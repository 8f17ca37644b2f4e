package admission_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("With a service account and a person locked out,", func() {
	var r *rig
	BeforeEach(func() {
		r, _ = newLossesRig()
		r.others = append(r.others, policytest.Compile("", "plain", ""))
		r.deleteMany(26, claims, "", "")
		r.deleteMany(26, claims, "", "", writes.By("alice"))
	})
	to := func(operation v1alpha1.Operation, resource, name, newSpec string) writes.Change {
		return func(w *policy.Write) {
			writes.To(operation, v1alpha1.GroupName, resource)(w)
			w.Namespace, w.Name = "", name
			w.Content.OldObject, w.Content.Object = []byte(`{"metadata":{"generation":1},"spec":{"limit":1}}`), []byte(`{"metadata":{},"spec":`+newSpec+`}`)
		}
	}

	DescribeTable("only the account is refused if it", func(refused bool, change writes.Change) {
		for _, user := range []string{writes.Runner, "alice", "system:serviceaccount:team-a:other"} {
			want := refused && user == writes.Runner
			Expect(r.decide(change, writes.By(user)).Refusal != nil).To(Equal(want), user)
			Expect(r.Uphold(r.snapshot(), writes.New(change, writes.By(user))).Refusal != nil).To(Equal(want), user)
		}
	},
		Entry("deletes the policy that locked it", true, to("DELETE", "clusterratelimitpolicies", "q", "{}")),
		Entry("deletes the policy that backs that up", true, to("DELETE", "clusterratelimitpolicies", "p", "{}")),
		Entry("changes the spec", true, to("UPDATE", "clusterratelimitpolicies", "q", `{"limit":2}`)),
		Entry("ends a lockout", true, to("DELETE", "ratelimitlockouts", "q-1", "{}")),
		Entry("makes a grant", true, to("CREATE", "ratelimitgrants", "g", "{}")),
		Entry("widens a grant", true, to("UPDATE", "ratelimitgrants", "g", `{"limit":2}`)),
		Entry("but not if it applies the same spec", false, to("UPDATE", "clusterratelimitpolicies", "q", `{"limit":1}`)),
		Entry("or deletes a policy that has no lockout", false, to("DELETE", "clusterratelimitpolicies", "plain", "{}")),
	)

	It("the entry that fails closed refuses only what a lockout stops, and can charge nothing", func() {
		refuses := func(changes ...writes.Change) bool {
			return r.Uphold(r.snapshot(), writes.New(changes...)).Refusal != nil
		}
		Expect(refuses(writes.Deleting(claims, "a", ""))).To(BeTrue())
		Expect(refuses(writes.Deleting("pods", "a", ""))).To(BeFalse())
		for range 50 {
			Expect(refuses(writes.Deleting(claims, "a", ""), writes.By("bob"))).To(BeFalse())
		}
		Expect(r.deleteMany(25, claims, "", "", writes.By("bob"))).To(Equal(25))
	})
})
