package policy_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("A budget's key", func() {
	key := func(b ...policy.Part) string { return string(policy.Budget(b).AppendKey(nil)) }

	// A release has stored counts under a hash of these keys. They never change.
	DescribeTable("is as format v1 has it", func(per, want string, changes ...writes.Change) {
		Expect(policytest.Compile("", "p", "per: ["+per+"]").Match(writes.New(append(changes, writes.By("dev"))...), tiers).Key).To(Equal(want))
	},
		Entry("for the whole policy", "Policy", "0:0:0:0:0:0:0:"),
		Entry("by user", "User", "0:3:dev0:0:0:0:0:"),
		Entry("by namespace and user", "Namespace, User", "0:3:dev6:team-a0:0:0:0:"),
		Entry("by resource", "Resource", "0:0:0:16:deployments.apps0:0:0:", writes.To("UPDATE", "apps", "deployments/scale")),
		Entry("by object and namespace", "Object, Namespace", "0:0:6:team-a4:pods3:web0:0:"),
		Entry("by owner", "Owner", "0:0:6:team-a0:0:10:ReplicaSet2:rs", writes.OwnedBy("rs")),
		Entry("by owner, with none", "Owner", "0:3:dev0:0:0:0:0:"),
	)

	It("tells further kinds of part apart, whatever their order", func() {
		tenant, team := policy.Part{Kind: "tenant", Value: "a"}, policy.Part{Kind: "team", Value: "a"}
		Expect(key(tenant, team)).To(Equal(key(team, tenant)))
		Expect(sets.New(key(), key(tenant), key(team), key(tenant, team), key(policy.Part{Kind: policy.PartUser, Value: "a"}))).To(HaveLen(5))
	})
})
