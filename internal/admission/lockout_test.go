package admission_test

import (
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("A lockout", func() {
	const untilReset = "per: [Namespace], lockout: UntilReset"
	saved := func(r *rig) []v1alpha1.Lockout { return r.Lockouts.List(r.policy, nil, r.clock.Now()) }

	DescribeTable("keeps a budget locked out until a reset, which refills it once", func(spec string) {
		r := newRig(untilReset + ", " + spec)
		Expect(r.within(2)).To(Equal(1))
		r.clock.Step(48 * time.Hour)
		Expect([]int{r.within(1), r.within(1, writes.In("team-b"))}).To(Equal([]int{0, 1}))
		Expect(r.decide().Refusal != nil).To(Equal(r.policy.Enforces()))

		for range 2 {
			r.edit(untilReset+", "+spec, r.grant("g", "reset: true, namespaces: [team-a]"))
			Expect(r.within(1)).To(BeZero(), "before its time")
			r.clock.Step(time.Second)
			Expect(saved(r)).To(BeEmpty())
			Expect(r.within(3)).To(Equal(1))
			r.clock.Step(time.Minute)
			Expect(r.within(1)).To(BeZero())
		}
	}, eachAlgorithmAndMode())

	It("ends after its time, and says how long that is", func() {
		r := newRig("period: 1s, lockout: 30m")
		Expect(r.within(2)).To(Equal(1))
		r.clock.Step(30 * time.Minute)
		Expect(r.message()).To(ContainSubstring("the budget is shut, so retry in 1s, or have an operator reopen it"))
		r.clock.Step(time.Second)
		Expect(r.within(1)).To(Equal(1))
	})

	It("gives the wait for the refill, if that is longer", func() {
		r := newRig("lockout: 2m")
		r.within(2)
		Expect(r.message()).To(ContainSubstring("the budget is shut, so retry in 1h,"))
	})

	DescribeTable("says how to reopen no more than it must", func(per, want string) {
		r := newRig("lockout: UntilReset, per: [" + per + "]")
		r.within(2)
		Expect(r.message()).To(HaveSuffix("sluice reset cslp/p " + want))
	}, Entry(nil, "User", "--user "+writes.Runner), Entry(nil, "Resource", "-n team-a"), Entry(nil, "Policy", "--all"))

	DescribeTable("is not caused by", func(spec string, change writes.Change) {
		r := newRig(untilReset + ", " + spec)
		Expect(r.within(2, change)).To(BeNumerically("<", 2))
		Expect(saved(r)).To(BeEmpty())
	},
		Entry("an object that is larger than the budget", "unit: KiB", writes.Objects(&policy.Object{Size: 9000}, nil)),
		Entry("a protected write that a LeakyBucket may not hold", "algorithm: LeakyBucket, limit: 100, period: 1m, includeProtected: true, resourceRules: [{resources: [pods]}]", writes.In("kube-system")),
	)

	DescribeTable("holds on a replica that loads it", func(edit string, want int) {
		first, second := newRig(untilReset), newRig(edit)
		first.within(2)
		second.Lockouts.Load(map[types.UID][]v1alpha1.Lockout{first.policy.UID: saved(first)})
		Expect(second.within(1)).To(Equal(want))
		Expect(second.Lockouts.List(second.policy, saved(first), second.clock.Now())).To(HaveLen(1 - want))
	},
		Entry("after an edit of the rate", untilReset+", limit: 1000, period: 1s, algorithm: FixedWindow", 0),
		Entry("but not once per has changed", "per: [User], lockout: UntilReset", 1),
		Entry("or the field is gone", "per: [Namespace]", 1),
	)

	It("is not dropped by a status that is older, and is by one from which another replica has taken it", func() {
		r := newRig("period: 1s, " + untilReset)
		r.within(2)
		load := func(status []v1alpha1.Lockout) int {
			r.clock.Step(time.Second)
			r.Lockouts.Load(map[types.UID][]v1alpha1.Lockout{r.policy.UID: status})
			return r.within(1)
		}
		Expect([]int{load(nil), load(saved(r)), load(nil)}).To(Equal([]int{0, 0, 1}))
	})

	It("ends when a reset covers any writer of the budget", func() {
		r := newRig(untilReset)
		r.within(2)
		status := saved(r)
		r.edit(untilReset, r.grant("g", "reset: true, subjects: [{kind: Group, name: ops}]"))
		r.clock.Step(time.Second)
		Expect(r.within(1, writes.By("dev", "ops"))).To(Equal(1))
		Expect(r.Lockouts.List(r.policy, status, r.clock.Now())).To(BeEmpty())
	})

	It("that was only predicted is dropped when enforcement starts", func() {
		r := newRig("mode: Warn, " + untilReset)
		r.within(2)
		Expect(r.message()).To(HaveSuffix("in Enforce mode this budget would be shut"))
		r.clock.Step(time.Hour)
		r.edit(untilReset)
		Expect(r.within(1)).To(Equal(1))
		Expect(saved(r)).To(BeEmpty())
	})

	It("charges no other policy, and lets a deletion that was paid for finish", func() {
		const deletes = "resourceRules: [{resources: [pods], operations: [DELETE]}], "
		r := newRig(deletes + untilReset)
		r.others = []*policy.Policy{policytest.Compile("", "other", deletes+"limit: 2, per: [Policy]")}
		remove := func(uid, namespace string) int {
			return r.within(1, writes.In(namespace), writes.To("DELETE", "", "pods"), writes.Objects(nil, &policy.Object{UID: uid, ResourceVersion: "1"}))
		}
		Expect([]int{remove("a", "a"), remove("b", "a"), remove("c", "a"), remove("a", "a"), remove("d", "b")}).To(Equal([]int{1, 0, 0, 1, 1}))
	})

	It("locks out at most 256 budgets, and holds the rest to the rate", func() {
		r := newRig(untilReset)
		for i := range lockout.MaxPerPolicy + 1 {
			r.within(2, writes.In(strconv.Itoa(i)))
		}
		last := writes.In(strconv.Itoa(lockout.MaxPerPolicy))
		Expect(r.decide(last).Refusal.TooManyLockouts).To(BeTrue())
		r.clock.Step(time.Hour)
		Expect([]int{len(saved(r)), r.within(1, writes.In("0")), r.within(1, last)}).To(Equal([]int{lockout.MaxPerPolicy, 0, 1}))
	})
})
