package admission_test

import (
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("A lockout", func() {
	const untilReset = "per: [Namespace], lockout: UntilReset"
	saved := (*rig).stored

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
		Expect(r.message()).To(ContainSubstring("the budget is shut, so retry in 1s. If this is planned work, an operator can allow it with: sluice grant"))
		r.clock.Step(time.Second)
		Expect(r.within(1)).To(Equal(1))
	})

	It("gives the wait for the refill, if that is longer", func() {
		r := newRig("lockout: 2m")
		r.within(2)
		Expect(r.message()).To(ContainSubstring("the budget is shut, so retry in 1h."))
	})

	DescribeTable("ends its message with the grant that ends it", func(per, user, want string) {
		r := newRig("lockout: UntilReset, message: Ask us., per: [" + per + "]")
		r.within(2, writes.By(user))
		Expect(r.message(writes.By(user))).To(HaveSuffix("Ask us. If this is planned work, an operator can allow it with: sluice grant " + want + " --for 1h --reason 'Planned work'"))
	},
		Entry(nil, "User, Namespace", writes.Runner, "--serviceaccount team-a:runner-1"),
		Entry(nil, "Namespace", "alice", "-n team-a"),
		Entry(nil, "Policy", "alice", "--user alice"),
		Entry(nil, "User", writes.ReplicaSets, "--serviceaccount kube-system:replicaset-controller -n team-a"),
		Entry(nil, "User", "https://issuer#alice", "--user 'https://issuer#alice'"),
		Entry(nil, "User", "a\x1b[2J", `--user $'a\x1b\x5b2J'`),
	)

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
		second.load(saved(first))
		Expect(second.within(1)).To(Equal(want))
		Expect(second.Lockouts.Status(second.policy, nil, second.clock.Now())).To(HaveLen(1 - want))
	},
		Entry("after an edit of the rate", untilReset+", limit: 1000, period: 1s, algorithm: FixedWindow", 0),
		Entry("but not once per has changed", "per: [User], lockout: UntilReset", 1),
		Entry("or the field is gone", "per: [Namespace]", 1),
	)

	It("holds until it is stored, outlives a wiped status and a new UID, and ends with a refill when it is deleted", func() {
		r := newRig("limit: 3, period: 24h, " + untilReset)
		r.within(4)
		load := func(stored []*lockout.Lockout) int {
			r.clock.Step(time.Second)
			r.load(stored)
			return r.within(4)
		}
		Expect([]int{load(nil), load(saved(r)), load(nil)}).To(Equal([]int{0, 0, 3}))

		stored := saved(r)
		r.policy = policy.Compile(&metav1.ObjectMeta{Name: "p", UID: "new"}, policytest.Spec("limit: 3, "+untilReset))
		Expect(load(stored)).To(BeZero())
	})

	It("refills its budget if it was deleted while no replica ran", func() {
		first, second := newRig("period: 24h, "+untilReset), newRig("period: 24h, "+untilReset)
		first.within(2)
		first.load(saved(first))
		first.clock.Step(time.Minute)
		second.Store, second.Clock, second.clock = first.Store, first.clock, first.clock
		second.load(nil, first.Lockouts.Status(first.policy, nil, first.clock.Now())...)
		Expect(second.within(2)).To(Equal(1))
	})

	It("is carried over from a status that names no object, and not again once it has been deleted", func() {
		old, r := newRig(untilReset), newRig(untilReset)
		old.within(2)
		entry := saved(old)[0].Entry()
		entry.Name = ""
		r.load(nil, entry)
		Expect(r.within(1)).To(BeZero())
		Expect(saved(r)).To(HaveExactElements(HaveField("Parts", Equal(map[string]string{"namespace": "team-a"}))))
		r.load(saved(r), entry)
		r.load(nil, entry)
		Expect(r.within(1)).To(Equal(1))
	})

	DescribeTable("that was written by hand or damaged stops nobody else", func(damage func(*lockout.Lockout), stopsOwner bool) {
		first, second := newRig(untilReset), newRig(untilReset)
		first.within(2)
		stored := saved(first)
		damage(stored[0])
		second.load(stored)
		Expect([]bool{second.within(1) == 0, second.within(1, writes.In("team-b")) == 0}).To(Equal([]bool{stopsOwner, false}))
	},
		Entry("with another name", func(l *lockout.Lockout) { l.Name = "mine" }, false),
		Entry("with no spec", func(l *lockout.Lockout) { l.LockoutSpec = v1alpha1.LockoutSpec{} }, false),
		Entry("with a start that is years away", func(l *lockout.Lockout) { l.Since.Time = l.Since.AddDate(70, 0, 0) }, false),
		Entry("with other parts", func(l *lockout.Lockout) { l.Parts, l.Namespace = map[string]string{"namespace": "team-b"}, "team-b" }, true),
	)

	It("that was copied with another user's name holds nothing against that user", func() {
		first, second := newRig("lockout: UntilReset, per: [User]"), newRig("lockout: UntilReset, per: [User]")
		first.within(2)
		stored := saved(first)
		stored[0].User = "system:serviceaccount:flux:other"
		second.load(stored)
		Expect(second.stored()).To(BeEmpty())
	})

	It("prints no grant for a name that a grant would read as a pattern", func() {
		r := newRig("lockout: UntilReset, per: [User]")
		r.within(2, writes.By("ops*"))
		Expect(r.message(writes.By("ops*"))).To(HaveSuffix("an operator can allow it with: kubectl delete sll " + r.stored()[0].Name))
	})

	It("ends when a reset covers any writer of the budget", func() {
		r := newRig(untilReset)
		r.within(2)
		r.load(saved(r))
		r.edit(untilReset, r.grant("g", "reset: true, subjects: [{kind: Group, name: ops}]"))
		r.clock.Step(time.Second)
		Expect(r.within(1, writes.By("dev", "ops"))).To(Equal(1))
		Expect(saved(r)).To(BeEmpty())
	})

	It("refuses the eviction of a pod whose name was paid for before it began", func() {
		r := newRig(`resourceRules: [{resources: [pods/eviction], operations: [CREATE]}], ` + untilReset)
		evict := func(name string) int {
			return r.within(1, writes.To("CREATE", "", "pods/eviction"), writes.Named(name), func(w *policy.Write) { w.SetEviction(nil) })
		}
		Expect([]int{evict("db-0"), evict("db-0"), evict("db-1"), evict("db-0")}).To(Equal([]int{1, 1, 0, 0}))
	})

	It("is not caused by deleting one terminating claim again and again", func() {
		r := newRig(`limit: 5, resourceRules: [{resources: [persistentvolumeclaims], operations: [DELETE]}], ` + untilReset)
		for range 20 {
			Expect(r.within(1, writes.Deleting("persistentvolumeclaims", "a", "metadata: {deletionTimestamp: '2029-01-01T00:00:00Z', finalizers: [a/b]}"))).To(Equal(1))
			r.clock.Step(3 * time.Second)
		}
	})

	It("is there for a user elsewhere after 600 accounts of one namespace have gone over", func() {
		r := newRig("per: [User], lockout: UntilReset")
		for i := range 600 {
			r.within(2, writes.By(policy.ServiceAccountUser("team-a", strconv.Itoa(i))))
		}
		r.within(2, writes.By("alice"))
		r.clock.Step(2 * time.Hour)
		Expect(r.within(1, writes.By("alice"))).To(BeZero())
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
