package admission_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("A grant", func() {
	const (
		inAMinute = `, expiresAt: "2030-01-01T00:01:00Z"`
		forAlice  = "subjects: [{kind: User, name: alice}]" + inAMinute
	)
	alice := writes.By("alice", "ops")

	DescribeTable("lowers no override, and lifts none of 0", func(limit string, others int) {
		const spec = "overrides: [{name: ban, limit: 0, subjects: [{kind: User, name: mallory}]}, {name: busy, limit: 1000, subjects: [{kind: User, name: alice}]}]"
		r := newRig(spec)
		r.edit(spec, r.grant("g", limit+"namespaces: [team-a]"+inAMinute))
		Expect([]int{r.within(1100, alice), r.within(1, writes.By("mallory")), r.within(1100)}).To(Equal([]int{max(1000, others), 0, others}))
	}, Entry("with a limit of 20", "limit: 20, ", 20), Entry("with no limit", "", 1100))

	It("keeps a burst that is higher than its own, and is not lowered by a newer grant", func() {
		const spec = "limit: 1, burst: 50"
		r := newRig(spec)
		older := r.grant("older", "limit: 10, "+forAlice)
		r.clock.Step(time.Second)
		r.edit(spec, older, r.grant("newer", "limit: 2, "+forAlice))
		Expect(r.within(60, alice)).To(Equal(50))
		Expect(r.message(alice)).To(ContainSubstring("is over 10 per 1h with a burst of 50 (grant older)"))
	})

	DescribeTable("that names no policy", func(namespace, spec string, admitted int) {
		r, p := newRig(""), policytest.Compile(namespace, "p", spec)
		r.policy = p.WithState(policy.RuntimeState{Grants: policy.GrantsOn(p, []*policy.Grant{r.grantOnAll("g", forAlice)})})
		Expect(r.within(5, alice)).To(Equal(admitted))
		r.clock.Step(time.Minute)
		Expect(r.within(5, alice)).To(BeNumerically("<", 2))
	},
		Entry("lifts a cluster policy until it expires", "", "limit: 1", 5),
		Entry("lifts no freeze", "", "limit: 0, subjects: [{kind: User, name: alice}]", 0),
		Entry("lifts no namespace's own policy", "team-a", "limit: 1", 1),
	)

	It("is never on the storage guard", func() {
		Expect(newRig("").grantOnAll("g", forAlice).IsOn(policytest.CompileGuard(""))).To(BeFalse())
	})

	DescribeTable("and a lockout that began in the same second", func(per, grant string, ends bool) {
		spec := "lockout: UntilReset, per: [" + per + "]"
		r := newRig(spec)
		r.within(2, alice)
		r.load(r.stored())
		r.edit(spec, r.grantOnAll("g", grant))
		Expect(r.stored()).To(HaveLen(map[bool]int{false: 1}[ends]))
	},
		Entry("ends it for its user", "User", forAlice, true),
		Entry("ends it for a group of its user", "User", "limit: 5, subjects: [{kind: Group, name: ops}]"+inAMinute, true),
		Entry("ends it for its namespace", "User, Namespace", "namespaces: [team-a]"+inAMinute, true),
		Entry("leaves it if the budget also spans other namespaces", "User", "namespaces: [team-a]"+inAMinute, false),
		Entry("leaves that of another user", "User", "subjects: [{kind: User, name: bob}]"+inAMinute, false),
	)

	It("lets its writers past a lockout that it does not end", func() {
		const spec = "lockout: UntilReset, per: [User]"
		r := newRig(spec)
		r.within(2, alice)
		r.edit(spec, r.grant("g", "limit: 3, namespaces: [team-a]"+inAMinute))
		Expect([]int{r.within(5, alice), r.within(1, alice, writes.In("team-b"))}).To(Equal([]int{3, 0}))
	})

	It("does not take a lockout that began under it along when it ends", func() {
		const spec = "lockout: UntilReset, limit: 2"
		r := newRig(spec)
		r.edit(spec, r.grant("g", "limit: 20, "+forAlice))
		Expect(r.within(25, alice)).To(Equal(20))
		r.load(r.stored())
		r.clock.Step(time.Hour)
		r.edit(spec)
		Expect(r.within(5, alice)).To(BeZero())
	})
})
