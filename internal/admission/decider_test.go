package admission_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
	"sluice.dev/sluice/limiter"
)

var _ = Describe("Deciding", func() {
	const everything = `resourceRules: [{resources: ["*/*"], operations: ["*"]}]`
	var (
		clock    *clocktesting.FakeClock
		decider  *admission.Decider
		policies *policy.Snapshot
	)
	given := func(specs ...string) {
		var compiled []*policy.Policy
		for i, spec := range specs {
			compiled = append(compiled, policytest.Compile("", "p"+strconv.Itoa(i), spec))
		}
		policies = policy.NewSnapshot(compiled)
	}
	decide := func(changes ...writes.Change) admission.Decision {
		GinkgoHelper()
		decision, err := decider.Decide(context.Background(), policies, writes.New(changes...))
		Expect(err).NotTo(HaveOccurred())
		return decision
	}
	admits := func(changes ...writes.Change) bool { return decide(changes...).Refusal == nil }
	BeforeEach(func() {
		clock = policytest.NewClock()
		decider = policytest.NewDecider(clock)
	})

	DescribeTable("two writes share a budget or not", func(per string, shared bool, first, second []writes.Change) {
		given("per: [" + per + "], " + everything)
		Expect(admits(first...)).To(BeTrue())
		Expect(admits(second...)).To(Equal(!shared))
	},
		Entry("one user in two namespaces", "User", true, nil, []writes.Change{writes.In("team-b")}),
		Entry("two users", "User", false, nil, []writes.Change{writes.By("dev")}),
		Entry("a workload controller in two namespaces", "User", false, []writes.Change{writes.By(writes.ReplicaSets)}, []writes.Change{writes.By(writes.ReplicaSets), writes.In("team-b")}),
		Entry("two users in one namespace", "Namespace", true, nil, []writes.Change{writes.By("dev")}),
		Entry("two Namespace objects", "Namespace", true,
			[]writes.Change{writes.To("CREATE", "", "namespaces"), writes.In("a")}, []writes.Change{writes.To("CREATE", "", "namespaces"), writes.In("b")}),
		Entry("a resource and its subresource", "Resource", true, nil, []writes.Change{writes.To("UPDATE", "", "pods/status")}),
		Entry("one name in two groups", "Resource", false, nil, []writes.Change{writes.To("CREATE", "example.com", "pods")}),
		Entry("two objects", "Object", false, nil, []writes.Change{writes.Named("other")}),
		Entry("two owners", "Owner", false, []writes.Change{writes.OwnedBy("a")}, []writes.Change{writes.OwnedBy("b")}),
		Entry("one owner and two users", "Owner", true, []writes.Change{writes.OwnedBy("a")}, []writes.Change{writes.OwnedBy("a"), writes.By("dev")}),
		Entry("no owner and two users", "Owner", false, nil, []writes.Change{writes.By("dev")}),
		Entry("everyone", "Policy", true, nil, []writes.Change{writes.By("dev"), writes.In("team-b")}),
		Entry("text that runs together", "User, Namespace", false, []writes.Change{writes.By("a1:b"), writes.In("c")}, []writes.Change{writes.By("a"), writes.In("b1:c")}),
	)

	DescribeTable("an edit keeps the count or resets it", func(edited string, kept bool) {
		given("limit: 1")
		Expect(admits()).To(BeTrue())
		given(edited)
		Expect(admits()).To(Equal(!kept))
	},
		Entry("the order of per", "per: [Namespace, User]", true),
		Entry("the spelling of period", "period: 60m", true),
		Entry("the rules", everything, true),
		Entry("per", "per: [User, Namespace, Resource]", false),
		Entry("period", "period: 2h", false),
		Entry("algorithm", "algorithm: FixedWindow", false),
	)

	DescribeTable("the answer", func(spec, message string, retryAfter time.Duration) {
		given(spec)
		decide()
		clock.Step(time.Millisecond)
		decision := decide()
		Expect(decision.Refusal.Message()).To(Equal("ClusterRateLimitPolicy p0: " + message))
		Expect(decision.RetryAfter).To(Equal(retryAfter))
	},
		Entry("rounds a wait up", "period: 10s", writes.Runner+" in namespace team-a is over 1 per 10s; retry in 10s", 10*time.Second),
		Entry("has no Retry-After for a long wait", "period: 11s, per: [Namespace]", "namespace team-a is over 1 per 11s; retry in 11s", time.Duration(0)),
		Entry("says that a limit of 0 is final", "limit: 0, burst: 5, per: [Policy]", "the shared budget is over 0 per 1h; waiting will not help", time.Duration(0)),
		Entry("names the override", `limit: 9, per: [Object], overrides: [{name: ci, subjects: [{kind: User, name: "*"}], limit: 1}]`,
			"pods/web in namespace team-a is over 1 per 1h (override ci); retry in 1h", time.Duration(0)),
	)

	It("blames the enforced policy with the longest wait", func() {
		given("period: 1m", "period: 1h", "period: 24h, mode: Warn")
		decide()
		Expect(decide().Refusal.Policy.Name).To(Equal("p1"))
	})

	It("enforces the other policies beside one that cannot be compiled", func() {
		given("period: 1d", "limit: 1")
		Expect([]bool{admits(), admits()}).To(Equal([]bool{true, false}))
	})

	Describe("repeats of one request", func() {
		update := func(version string) writes.Change {
			return func(w *policy.Write) {
				w.Operation, w.OldObject = "UPDATE", &policy.Object{UID: "u", ResourceVersion: version}
			}
		}
		BeforeEach(func() { given(everything) })

		It("are free for a moment, for the same budget and version", func() {
			Expect(admits(update("1"))).To(BeTrue())
			Expect(admits(update("1"))).To(BeTrue())
			Expect(admits(update("2"))).To(BeFalse())
			Expect(admits(update("2"))).To(BeFalse(), "a refusal is no receipt")
			clock.Step(2 * time.Second)
			Expect(admits(update("1"))).To(BeFalse())
		})

		It("are free for whoever shares the budget, and lift nobody's own limit", func() {
			given("per: [Namespace], "+everything, "limit: 0, subjects: [{kind: User, name: banned}], "+everything)
			Expect(admits(update("1"))).To(BeTrue())
			Expect(admits(update("1"), writes.By("dev"))).To(BeTrue())
			Expect(admits(update("1"), writes.By("banned"))).To(BeFalse())
		})

		It("wait for the turn that was paid for, on a seat of their own", func() {
			given("algorithm: LeakyBucket, limit: 5, period: 1s, " + everything)
			decide(update("1"))
			for range 8 {
				Expect(decide(update("2")).Hold).To(Equal(200 * time.Millisecond))
			}
			Expect(admits(update("2"))).To(BeFalse())
		})

		It("are charged once when they race", func() {
			var charged atomic.Int64
			var wg sync.WaitGroup
			for range 32 {
				wg.Go(func() {
					defer GinkgoRecover()
					decision := decide(update("1"))
					Expect(decision.Refusal).To(BeNil())
					charged.Add(int64(len(decision.Charges)))
				})
			}
			wg.Wait()
			Expect(charged.Load()).To(BeEquivalentTo(1))
		})

		It("are charged each time if they change nothing", func() {
			unchanged := func(w *policy.Write) { w.Unchanged = true }
			Expect([]bool{admits(update("1"), unchanged), admits(update("1"), unchanged)}).To(Equal([]bool{true, false}))
		})
	})

	terminating := func(finalizers int) *policy.Object { return &policy.Object{Terminating: true, Finalizers: finalizers} }
	deletion, update := writes.To("DELETE", "", "pods"), writes.To("UPDATE", "", "pods")
	inGrace := writes.Objects(nil, &policy.Object{Terminating: true, InGracePeriod: true})
	DescribeTable("clean-up is free, within bounds", func(free bool, changes ...writes.Change) {
		given("limit: 0, " + everything)
		Expect(admits(changes...)).To(Equal(free))
	},
		Entry("the last deletion", true, deletion, writes.Objects(nil, terminating(0))),
		Entry("the end of a grace period", true, deletion, inGrace),
		Entry("a shorter grace period", false, deletion, inGrace, writes.Change(func(w *policy.Write) { w.Graceful = true })),
		Entry("the first deletion", false, deletion, writes.Objects(nil, &policy.Object{})),
		Entry("a deletion that finalizers block, which stores nothing", true, deletion, writes.Objects(nil, terminating(1))),
		Entry("that of a Job, which adds a finalizer by default", false, writes.To("DELETE", "batch", "jobs"), writes.Objects(nil, terminating(1))),
		Entry("a controller's retry of that, which stores nothing", true, writes.To("DELETE", "batch", "jobs"), writes.Objects(nil, terminating(1)), writes.Propagating("Background")),
		Entry("another propagation", false, deletion, writes.Objects(nil, terminating(0)), writes.Propagating("Orphan")),
		Entry("one of 8 finalizers", true, update, writes.Objects(terminating(7), terminating(8))),
		Entry("one of 9 finalizers", false, update, writes.Objects(terminating(8), terminating(9))),
		Entry("any other update", false, update, writes.Objects(terminating(1), terminating(1))),
		Entry("a finalizer of a live object", false, update, writes.Objects(&policy.Object{}, &policy.Object{Finalizers: 1})),
	)

	record := func(from, to string) writes.Change {
		labelled := func(status string) *policy.Object {
			return &policy.Object{Labels: map[string]string{"owner": "helm", "status": status}}
		}
		return func(w *policy.Write) {
			w.Operation, w.Resource.Name, w.Name = "UPDATE", "secrets", "sh.helm.release.v1.web.v1"
			w.OldObject, w.Object = labelled(from), labelled(to)
		}
	}
	DescribeTable("Helm's update of a release's record is free", func(free bool, changes ...writes.Change) {
		given("limit: 0, " + everything)
		Expect(admits(changes...)).To(Equal(free))
	},
		Entry("when an install fails", true, record("pending-install", "failed")),
		Entry("when a rollback ends, in a ConfigMap", true, record("pending-rollback", "deployed"), writes.To("UPDATE", "", "configmaps")),
		Entry("not while it stays pending", false, record("pending-install", "pending-upgrade")),
		Entry("not to make it pending again", false, record("failed", "pending-install")),
		Entry("not once it is deployed", false, record("deployed", "deployed")),
		Entry("not for another object with its labels", false, record("pending-install", "failed"), writes.Named("other")),
	)

	Describe("evicting", func() {
		evict := func(pod string, options metav1.DeleteOptions) bool {
			return admits(writes.To("CREATE", "", "pods/eviction"), writes.Named(pod), func(w *policy.Write) { w.SetEviction(&options) })
		}
		var plain metav1.DeleteOptions
		BeforeEach(func() { given("algorithm: FixedWindow, limit: 2, " + everything) })

		It("costs one for a pod in a period, however often it is tried", func() {
			for range 10 {
				Expect(evict("a", plain)).To(BeTrue())
				clock.Step(time.Minute)
			}
			Expect([]bool{evict("b", plain), evict("c", plain), evict("c", plain), evict("a", plain)}).To(Equal([]bool{true, false, false, true}))
			clock.Step(time.Hour)
			Expect([]bool{evict("a", plain), evict("b", plain), evict("c", plain)}).To(Equal([]bool{true, true, false}))
		})

		It("is paid for on every replica of a shared store", func() {
			Expect([]bool{evict("a", plain), evict("b", plain)}).To(HaveEach(BeTrue()))
			store := decider.Store
			decider = policytest.NewDecider(clock)
			decider.Store = store
			Expect([]bool{evict("a", plain), evict("c", plain)}).To(Equal([]bool{true, false}))
		})

		It("is stopped by a ban that comes later", func() {
			Expect(evict("a", plain)).To(BeTrue())
			given("algorithm: FixedWindow, limit: 0, " + everything)
			Expect(evict("a", plain)).To(BeFalse())
		})

		It("costs nothing as a dry run", func() {
			given("limit: 0, " + everything)
			Expect(evict("a", metav1.DeleteOptions{DryRun: []string{"All"}})).To(BeTrue())
		})

		DescribeTable("costs one each time that it could store a revision, or is another pod", func(options func(i int64) metav1.DeleteOptions) {
			Expect([]bool{evict("a", options(0)), evict("a", options(1)), evict("a", options(2))}).To(Equal([]bool{true, true, false}))
		},
			Entry("with ever shorter grace periods", func(i int64) metav1.DeleteOptions { return *metav1.NewDeleteOptions(100 - i) }),
			Entry("with another UID", func(i int64) metav1.DeleteOptions { return *metav1.NewPreconditionDeleteOptions(fmt.Sprint(i)) }),
			Entry("with propagation policies in turn", func(i int64) metav1.DeleteOptions {
				return metav1.DeleteOptions{PropagationPolicy: &[]metav1.DeletionPropagation{"Orphan", "Foreground"}[i%2]}
			}),
		)
	})

	Describe("holding", func() {
		const leaky = "algorithm: LeakyBucket, limit: 100, period: 1s, per: [Namespace]"
		held := func(namespace string, requests int) (n int) {
			for range requests {
				if decide(writes.By("dev"), writes.In(namespace)).Hold > 0 {
					n++
				}
			}
			return n
		}

		It("holds 8 requests of a namespace and 32 in all, and charges none that it turns away", func() {
			given(leaky)
			for i, want := range []int{8, 8, 8, 8, 0} {
				Expect(held(fmt.Sprint("team-", i), 50)).To(Equal(want))
			}
			clock.Step(10 * time.Millisecond)
			Expect(decide(writes.By("dev"), writes.In("team-0")).Hold).To(Equal(80 * time.Millisecond))
		})

		It("never holds for a policy that does not enforce", func() {
			given(leaky + ", mode: Audit")
			Expect(held("team-a", 50)).To(BeZero())
		})
	})
})

// recorder is a store that keeps the checks of the last request.
type recorder struct{ checks []limiter.Check }

func (r *recorder) Take(_ context.Context, checks []limiter.Check, _ int) (limiter.Verdict, error) {
	r.checks = checks
	return limiter.Verdict{}, nil
}

// A release has stored counts under a hash of these names. They never change.
var _ = It("names a bucket as format v1 does", func(ctx context.Context) {
	store, decider := &recorder{}, policytest.NewDecider(policytest.NewClock())
	decider.Store = store
	policies := policy.NewSnapshot([]*policy.Policy{policytest.Compile("team-a", "p",
		`algorithm: SlidingWindow, per: [User, Owner, Object], overrides: [{name: ci, limit: 1, subjects: [{kind: User, name: "*"}]}]`)})
	Expect(decider.Decide(ctx, policies, writes.New(writes.By("dev"), writes.To("CREATE", "batch", "jobs"), writes.OwnedBy("rs")))).Error().NotTo(HaveOccurred())
	Expect(store.checks).To(HaveExactElements(And(
		HaveField("Group", "team-a.p/SlidingWindow/3600/10/Object/Owner/User"),
		HaveField("Key", "2:ci3:dev6:team-a10:jobs.batch3:web10:ReplicaSet2:rs"))))
})
