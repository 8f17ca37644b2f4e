package admission_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("A policy in bytes", func() {
	const everything = `, resourceRules: [{resources: ["*/*"], operations: ["*"]}]`
	sized := func(bytes int) writes.Change { return writes.Objects(&policy.Object{Size: bytes}, nil) }
	update := func(from, to policy.Object) writes.Change {
		return func(w *policy.Write) { w.Operation, w.OldObject, w.Object = v1alpha1.OperationUpdate, &from, &to }
	}

	DescribeTable("charges a write", func(want int, changes ...writes.Change) {
		cost := 0
		for _, c := range newRig("limit: 900, unit: MiB" + everything).decide(changes...).Charges {
			cost += c.Cost
		}
		Expect(cost).To(Equal(want))
	},
		Entry("its size, rounded up", 2, sized(1025)),
		Entry("its whole object for a small change", 100, update(policy.Object{Size: 102_399}, policy.Object{Size: 102_400})),
		Entry("1 KiB for no change", 1, update(policy.Object{Size: 9000}, policy.Object{Size: 9000}), writes.Change(func(w *policy.Write) { w.Unchanged = true })),
		Entry("1 KiB for a delete", 1, writes.To("DELETE", "", "pods"), writes.Objects(nil, &policy.Object{Size: 9000})),
		Entry("its whole object for a delete that rewrites it", 9, writes.To("DELETE", "", "pods"), writes.Propagating("Foreground"),
			writes.Objects(nil, &policy.Object{Size: 9000, Terminating: true, Finalizers: 2, Orphans: true})),
		Entry("1 KiB for a connect", 1, writes.To("CONNECT", "", "pods/exec"), sized(9000)),
		Entry("nothing for a finalizer's removal", 0, update(policy.Object{Size: 9000, Terminating: true, Finalizers: 1}, policy.Object{Size: 9010})),
		Entry("what that adds", 50, update(policy.Object{Size: 9000, Terminating: true, Finalizers: 1}, policy.Object{Size: 9000 + 50<<10})),
		Entry("nothing for a scale-down", 0, writes.By(writes.ReplicaSets), update(policy.Object{Size: 9000}, policy.Object{Size: 9001})),
		Entry("what a workload controller adds", 3, writes.By(writes.ReplicaSets), update(policy.Object{Size: 9000}, policy.Object{Size: 9000 + 3<<10})),
	)

	DescribeTable("stops large objects, and then passes a small one if it does not space them", func(spec string) {
		r := newRig("limit: 2, unit: MiB, " + spec)
		if strings.Contains(spec, "Leaky") {
			Expect([]int{r.within(20, sized(500_000)), r.within(1, sized(10))}).To(Equal([]int{1, 0}))
			r.clock.Step(time.Hour * 489 / 2048)
		} else {
			Expect(r.within(20, sized(500_000))).To(Equal(4))
		}
		Expect(r.within(1, sized(10))).To(Equal(1))
	}, eachAlgorithmAndMode())

	It("counts an override in its unit, and words it so", func() {
		r := newRig("limit: 1, unit: MiB, message: \"Ask\\n us.\", overrides: [{name: ci, limit: 3, subjects: [{kind: User, name: ci}]}]")
		Expect(r.within(5, writes.By("ci"), sized(1<<20))).To(Equal(3))
		Expect(r.message(writes.By("ci"), sized(1<<20))).To(HaveSuffix("is over 3 MiB per 1h (override ci); retry in 20m. Ask us."))
		Expect(r.message(sized(1<<20 + 1))).To(ContainSubstring("this object of 1025 KiB is larger than the whole budget, so waiting will not help"))
	})

	It("costs no request when the bytes run out first", func() {
		r := newRig("limit: 1, unit: MiB")
		r.others = []*policy.Policy{policytest.Compile("", "requests", "limit: 10")}
		Expect([]int{r.within(20, sized(400_000)), r.within(20, sized(10))}).To(Equal([]int{2, 8}))
	})

	It("lets a repeat of an attempt be free only up to the bytes that were paid", func() {
		r, old := newRig("limit: 100, unit: KiB"+everything), policy.Object{UID: "u", ResourceVersion: "1", Size: 10}
		attempt := func(kib int) int { return r.within(1, update(old, policy.Object{Size: kib << 10})) }
		Expect([]int{attempt(1), attempt(101), attempt(100), attempt(60), r.within(1, sized(1))}).To(Equal([]int{1, 0, 1, 1, 0}))
	})

	It("starts afresh when the unit changes, and not when Requests is spelled out", func() {
		r := newRig("limit: 1")
		Expect(r.within(2)).To(Equal(1))
		for spec, want := range map[string]int{"unit: Requests": 0, "unit: KiB": 1} {
			r.edit(spec)
			Expect(r.within(2)).To(Equal(want), spec)
		}
	})
})
