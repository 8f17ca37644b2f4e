package admission_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("The storage guard", func() {
	const quota, large = 256 << 20, 900_000
	var r *rig
	// given has etcd's file at a part of the quota, with no free pages.
	given := func(part float64, guardSpec, policySpec string) {
		r = newRig(policySpec)
		guard := policytest.CompileGuard(guardSpec)
		r.others, r.Guard.OnNeedsReading = []*policy.Policy{guard}, func() {}
		r.Guard.Configure(storageguard.Settings{Quota: quota, Stated: guard.Guard.Quota > 0, Enforce: guard.Enforces()}, &storageguard.Report{})
		size := int64(part * quota)
		r.Guard.Read(storageguard.Reading{At: r.clock.Now(), Size: size, Counts: map[string]storageguard.Count{"secrets": {Objects: 1, Bytes: size}}}, 0)
	}
	const stated, noMatch = "quota: 256Mi", "resourceRules: [{resources: [none]}]"
	object := func(size int) *policy.Object { return &policy.Object{Size: size} }
	create := writes.Objects(object(large), nil)
	update := func(resource string, size, old int) writes.Change {
		return func(w *policy.Write) {
			writes.To("UPDATE", "", resource)(w)
			writes.Objects(object(size), object(old))(w)
		}
	}
	deletion := func(old *policy.Object, propagation metav1.DeletionPropagation) writes.Change {
		return func(w *policy.Write) {
			w.Operation, w.Object, w.OldObject, w.Propagation = "DELETE", nil, old, propagation
		}
	}
	lease := func(size int) writes.Change {
		return func(w *policy.Write) {
			update("leases", size, size)(w)
			w.Resource.Group = "coordination.k8s.io"
		}
	}
	by := func(name string) writes.Change { return writes.By(policy.ServiceAccountUser("kube-system", name)) }

	DescribeTable("while it is full, refuses", func(changes ...writes.Change) {
		given(0.91, stated, noMatch)
		Expect(r.decide(append([]writes.Change{create}, changes...)...).Refusal).To(HaveField("Policy.Key()", "StorageGuard/cluster"))
	},
		Entry("a large create"),
		Entry("a large update", update("pods/status", large, large)),
		Entry("an add-on", by("coredns")),
		Entry("an add-on that is named for a controller", by("aws-load-balancer-controller")),
		Entry("a workload controller's update", writes.By(writes.ReplicaSets), update("replicasets/status", large, large)),
		Entry("an ordinary writer in a protected namespace", writes.In("kube-system")),
		Entry("an Event", writes.To("CREATE", "", "events")),
		Entry("a large Lease", lease(large)),
		Entry("a tenant's policy", writes.To("CREATE", "sluice.dev", "ratelimitpolicies")),
		Entry("a deletion that stores its object again", deletion(&policy.Object{Size: large, Terminating: true, Finalizers: 1}, metav1.DeletePropagationOrphan)),
		Entry("an update that removes one of two finalizers and grows", update("pods", 0, 0),
			writes.Objects(&policy.Object{Size: large, Finalizers: 1}, &policy.Object{Size: 100, Terminating: true, Finalizers: 2})),
	)

	DescribeTable("as its last resort, still admits", func(changes ...writes.Change) {
		given(0.945, stated+", excludeSubjects: [{kind: User, name: backup}]", noMatch)
		Expect(r.decide().Refusal).NotTo(BeNil(), "even a small create is refused")
		Expect(r.within(3, append([]writes.Change{create}, changes...)...)).To(Equal(3))
	},
		Entry("a deletion", deletion(object(large), "")),
		Entry("the first deletions of small objects with a finalizer", deletion(&policy.Object{Size: 5000, Finalizers: 1}, "")),
		Entry("the removal of the last finalizer", update("pods", 0, 0), writes.Objects(object(large), &policy.Object{Size: large, Terminating: true, Finalizers: 1})),
		Entry("an update that empties an object", update("configmaps", 500, large)),
		Entry("an eviction", writes.To("CREATE", "", "pods/eviction"), func(w *policy.Write) { w.SetEviction(nil) }),
		Entry("the renewal of a Lease", lease(700)),
		Entry("a request for a token", writes.To("CREATE", "", "serviceaccounts/token")),
		Entry("exec", writes.To("CONNECT", "", "pods/exec")),
		Entry("a node", writes.By("system:node:a")),
		Entry("the garbage collector", by("generic-garbage-collector")),
		Entry("an edit of the guard", writes.To("UPDATE", "sluice.dev", "storageguards")),
		Entry("a freeze", writes.To("CREATE", "sluice.dev", "clusterratelimitpolicies")),
		Entry("a write in Sluice's namespace", writes.In("sluice-system"), writes.By("system:apiserver")),
		Entry("a writer that it excludes", writes.By("backup")),
	)

	DescribeTable("as its last resort, lets a writer delete one large object that etcd must store again, and then asks it to wait", func(change writes.Change) {
		given(0.945, stated, noMatch)
		Expect(r.within(1, change)).To(Equal(1))
		Expect(r.decide(change).Refusal.Message()).To(ContainSubstring("until etcd has freed old revisions; retry in 5m"))
	},
		Entry("for its finalizer", deletion(&policy.Object{Size: large, Finalizers: 1}, "")),
		Entry("to delete its dependents first", deletion(object(large), metav1.DeletePropagationForeground)),
	)

	It("takes an object that is scaled again and again to be large, until it has seen it", func() {
		given(0.1, stated, noMatch)
		passes := func(count int) (passed int) {
			for ; passed < count && r.within(1, update("deployments/scale", 300, 300)) == 1; passed++ {
				r.clock.Step(2 * time.Second)
				r.Guard.Read(storageguard.Reading{At: r.clock.Now(), Size: quota / 10}, 0)
			}
			return passed
		}
		Expect(passes(100)).To(BeNumerically("~", 25, 5))
		r.clock.Step(9 * time.Minute)
		Expect(r.within(1, update("deployments/status", 3000, 3000))).To(Equal(1))
		Expect(passes(100)).To(Equal(100))
	})

	It("refuses a network plugin after any other large writer", func() {
		given(0.91, stated, noMatch)
		Expect([]int{r.within(1, create, by("cilium")), r.within(1, create, by("coredns"), writes.In("b"))}).To(Equal([]int{1, 0}))
	})

	It("charges a write to scale for the object that it last saw", func() {
		given(0.1, stated, noMatch)
		scale := update("deployments/scale", 300, 300)
		Expect(r.within(1, writes.To("CREATE", "", "deployments"), create)).To(Equal(1))
		passed := 0
		for ; r.within(1, scale) == 1; passed++ {
			r.clock.Step(2 * time.Second)
			r.Guard.Read(storageguard.Reading{At: r.clock.Now(), Size: quota / 10}, 0)
		}
		Expect(passed * large).To(BeNumerically("~", 0.14*quota, 0.02*quota))
	})

	It("charges no policy for a write that it refuses, and counts none that a policy refuses", func() {
		given(0.85, stated, "limit: 1, period: 24h")
		huge := writes.Objects(object(5<<20), nil)
		Expect(r.decide(huge, writes.To("CREATE", "", "secrets")).Refusal.Policy.Guard).NotTo(BeNil())
		Expect(r.within(1)).To(Equal(1))

		for range 100 {
			Expect(r.decide(create).Refusal.Policy.Guard).To(BeNil())
		}
		r.edit(noMatch)
		Expect(r.within(1, create)).To(Equal(1))
	})

	It("tells a refused writer that has cleaned up to wait before it deletes more", func() {
		given(0.7, stated, noMatch)
		var size int64
		read := func(live int64) {
			r.clock.Step(time.Minute)
			r.Guard.Read(storageguard.Reading{At: r.clock.Now(), Size: size, Counts: map[string]storageguard.Count{"pods": {Objects: 1, Bytes: live}}}, 0)
		}
		for size = quota * 7 / 10; r.within(1, create) == 1; read(size) {
			size += large
		}
		Expect(r.decide(create).Refusal.Message()).To(ContainSubstring("; delete what you do not need"))
		read(large)
		Expect(r.decide(create).Refusal.Message()).To(HaveSuffix("that includes deleted objects, which etcd frees within ten minutes; retry then, and if that fails, delete what you do not need"))
		for range 11 {
			read(large)
		}
		Expect(r.within(1, create)).To(Equal(1))
	})

	It("says what is short, what the writer has added, and what to do", func() {
		given(0.85, "message: Ask us.", noMatch)
		Expect(r.within(1, create, writes.By("other\x1b[2J"))).To(Equal(1))
		Expect(r.decide(writes.Objects(object(3<<20), nil), writes.By("dev\x1b[2J")).Refusal.Message()).To(Equal(
			`StorageGuard cluster: the cluster's storage is short: about 218 MiB of etcd's 256 MiB is in use, and "dev\x1b[2J" has stored 0 KiB of pods in about a day, ` +
				`and its namespace 880 KiB; delete what you do not need, or ask the cluster's operators for room. ` +
				`If etcd's real quota is larger, an operator can set it in spec.quota. Ask us.`))
	})

	It("tells a loop when to retry, and a flood of creates not to", func() {
		given(0.1, stated, noMatch)
		loop := update("configmaps", large, large)
		r.within(100, loop)
		r.clock.Step(10 * time.Second)
		Expect(r.decide(loop).Refusal).To(And(HaveField("Verdict.Wait", BeNumerically("<", time.Minute)), HaveField("Message()", ContainSubstring("update less often, and retry in"))))
		given(0.91, stated, noMatch)
		Expect(r.decide(create)).To(And(HaveField("Refusal", Not(BeNil())), HaveField("RetryAfter", BeZero())))
	})

	DescribeTable("admits what it would refuse", func(mode string) {
		given(0.91, stated+", mode: "+mode, noMatch)
		decision := r.decide(create)
		Expect(decision.Refusal).To(BeNil())
		Expect(decision.Charges).To(HaveExactElements(WithTransform(func(c admission.Charge) string { return c.Message() }, HaveSuffix("would be refused in Enforce mode"))))
	}, Entry("in mode Warn", "Warn"), Entry("in mode Audit", "Audit"))

	It("warns of a refusal in a dry run, which it does not count", func() {
		given(0.85, stated, noMatch)
		dry := func(w *policy.Write) { w.DryRun = true }
		Expect(r.decide(writes.Objects(object(5<<20), nil), dry)).To(And(HaveField("Refusal", BeNil()), HaveField("Forecast", Not(BeNil()))))
		Expect(r.within(1, create)).To(Equal(1))
	})

	It("goes by a second etcd for Events alone", func() {
		given(0.1, stated, noMatch)
		r.clock.Step(time.Second)
		full := int64(quota * 91 / 100)
		r.Guard.Read(storageguard.Reading{At: r.clock.Now(), Size: quota / 10, Counts: map[string]storageguard.Count{"events": {Objects: 9, Bytes: full}, "pods": {Objects: 9, Bytes: 9000}}}, full)
		Expect([]int{r.within(1, create), r.within(1, create, writes.To("CREATE", policy.EventsGroup, "events"))}).To(Equal([]int{1, 0}))
	})
})
