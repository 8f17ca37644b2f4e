package pacing_test

import (
	"context"
	"strconv"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("Pacing", func() {
	const everything = `resourceRules: [{resources: [pods/*], operations: ["*"]}]`
	var (
		clock    *clocktesting.FakeClock
		decider  *admission.Decider
		policies *policy.Snapshot
	)
	given := func(spec string) {
		policies = policy.NewSnapshot([]*policy.Policy{policytest.Compile("", "p", spec+", per: [Namespace], "+everything)})
	}
	decide := func(changes ...writes.Change) admission.Decision {
		GinkgoHelper()
		decision, err := decider.Decide(context.Background(), policies, writes.New(changes...))
		Expect(err).NotTo(HaveOccurred())
		return decision
	}
	BeforeEach(func() {
		clock = policytest.NewClock()
		decider = policytest.NewDecider(clock)
	})

	Describe("a crowd of clients", func() {
		// send has clients start together and retry as client-go does. It returns
		// when the last passed, and the most retries that any needed.
		send := func(clients int) (took time.Duration, retries int) {
			start, due, tries := clock.Now(), make([]time.Time, clients), make([]int, clients)
			for left := clients; left > 0; clock.Step(10 * time.Millisecond) {
				for i := range due {
					if tries[i] < 0 || clock.Now().Before(due[i]) {
						continue
					}
					decision := decide(writes.Named(strconv.Itoa(i)))
					if decision.Refusal == nil {
						took, retries, tries[i] = clock.Since(start)+decision.Hold, max(retries, tries[i]), -1
						left--
						continue
					}
					Expect(decision.RetryAfter).To(BeNumerically(">=", decision.Refusal.Verdict.Wait))
					due[i] = clock.Now().Add(decision.RetryAfter + 10*time.Millisecond)
					tries[i]++
				}
			}
			return took, retries
		}

		DescribeTable("gets through in about the ideal time, within ten retries", func(spec string, clients int, most time.Duration) {
			given(spec)
			took, retries := send(clients)
			Expect(took).To(BeNumerically("<=", most))
			Expect(retries).To(BeNumerically("<=", 10))
		},
			Entry("of Helm's 40 objects", "limit: 60, period: 1m, burst: 10", 40, 33*time.Second),
			Entry("of 30 kubectls", "limit: 2, period: 1s", 30, 17*time.Second),
			Entry("under a burst of one", "limit: 10, period: 1s, burst: 1", 30, 33*time.Second),
			Entry("under a fixed window", "algorithm: FixedWindow, limit: 10, period: 5s", 60, 31*time.Second),
			Entry("under a sliding window", "algorithm: SlidingWindow, limit: 10, period: 5s", 60, 33*time.Second),
			Entry("under a leaky bucket", "algorithm: LeakyBucket, limit: 2, period: 1s", 40, 23*time.Second),
		)

		DescribeTable("of one gets its exact wait every time", func(algorithm string) {
			given("limit: 3, period: 7s, algorithm: " + algorithm)
			for i := range 50 {
				decision := decide(writes.Named(strconv.Itoa(i)))
				if decision.Refusal != nil {
					Expect(decision.RetryAfter - decision.Refusal.Verdict.Wait).To(And(BeNumerically(">=", 0), BeNumerically("<", time.Second)))
					Expect(decide(writes.Named(strconv.Itoa(i))).RetryAfter).To(Equal(decision.RetryAfter), "asking again is no crowd")
				}
				clock.Step(decision.RetryAfter + decision.Hold + time.Duration(i%3)*300*time.Millisecond)
			}
		}, func(algorithm string) string { return algorithm },
			Entry(nil, "TokenBucket"), Entry(nil, "LeakyBucket"), Entry(nil, "FixedWindow"), Entry(nil, "SlidingWindow"))

		DescribeTable("that floods puts a polite client off by a bounded time", func(spec string, most time.Duration) {
			given("limit: 3600, period: 1h, burst: 1" + spec)
			for i := range 10_000 {
				decide(writes.Named(strconv.Itoa(i)))
			}
			Expect(decide(writes.By("polite")).RetryAfter).To(Equal(most))
		}, Entry("by default", "", 10*time.Second), Entry("under a long maxRetryAfter", ", maxRetryAfter: 1h", 11*time.Second))
	})

	DescribeTable("a policy's maxRetryAfter", func(spec, user string, want time.Duration) {
		given(spec)
		decide()
		Expect(decide(writes.By(user)).RetryAfter).To(Equal(want))
	},
		Entry("lets a client learn a long wait", "period: 5m, maxRetryAfter: 5m", "dev", 5*time.Minute),
		Entry("does not stretch to a longer one", "period: 5m, maxRetryAfter: 4m", "dev", time.Duration(0)),
		Entry("can turn the header off", "period: 1s, maxRetryAfter: 0s", "dev", time.Duration(0)),
		Entry("puts no shared controller to sleep", "period: 5m, maxRetryAfter: 5m", writes.ReplicaSets, time.Duration(0)),
	)

	Describe("a shared controller", func() {
		const operator = "system:serviceaccount:operators:widgets"
		sleeps := func(user string, changes ...writes.Change) bool {
			decision := decide(append(changes, writes.By(user))...)
			Expect(decision.Refusal).NotTo(BeNil())
			return decision.RetryAfter > 0
		}
		spend := func(period string, namespaces ...string) {
			given("period: " + period)
			for _, namespace := range namespaces {
				decide(writes.By("dev"), writes.In(namespace))
			}
		}
		a, b, status := writes.OwnedBy("a"), writes.OwnedBy("b"), writes.To("UPDATE", "apps", "pods/status")

		It("sleeps for one owner, with all of its batch, until that has woken", func() {
			spend("10s", "team-a")
			Expect([]bool{sleeps(writes.ReplicaSets, a), sleeps(writes.ReplicaSets, a, writes.Named("2"))}).To(HaveEach(BeTrue()))
			clock.Step(9500 * time.Millisecond)
			Expect(sleeps(writes.ReplicaSets, b)).To(BeFalse())
			clock.Step(time.Second)
			decide()
			Expect([]bool{sleeps(writes.ReplicaSets, b), sleeps(writes.ReplicaSets, a)}).To(Equal([]bool{true, false}))
		})

		DescribeTable("takes each object for a worker of its own", func(user string, changes ...writes.Change) {
			spend("1s", "team-a")
			tries := func(name string) bool { return sleeps(user, append(changes, writes.Named(name))...) }
			Expect([]bool{tries("x"), tries("y"), tries("x")}).To(Equal([]bool{true, false, true}))
		},
			Entry("if it has no owner", writes.ReplicaSets, status),
			Entry("if it is updated, though it has the same owner", operator, status, a),
		)

		It("has one worker asleep over all the replicas of a store", func() {
			spend("5s", "team-a")
			Expect(sleeps(writes.ReplicaSets, a)).To(BeTrue())
			store := decider.Store
			decider = policytest.NewDecider(clock)
			decider.Store = store
			Expect([]bool{sleeps(writes.ReplicaSets, b), sleeps(writes.ReplicaSets, a)}).To(Equal([]bool{false, true}))
		})

		It("lets another namespace take over from a worker that is about to wake, once in 5s", func() {
			spend("10s", "team-a", "team-b", "team-c")
			Expect([]bool{sleeps(writes.ReplicaSets, a), sleeps(writes.ReplicaSets, b, writes.In("team-b"))}).To(Equal([]bool{true, false}))
			clock.Step(9100 * time.Millisecond)
			Expect([]bool{sleeps(writes.ReplicaSets, b, writes.In("team-b")), sleeps(writes.ReplicaSets, b, writes.In("team-c"))}).To(Equal([]bool{true, false}))
		})

		It("gives all of a parallel batch the same answer", func() {
			spend("1s", "team-a")
			var wg sync.WaitGroup
			for range 64 {
				wg.Go(func() {
					defer GinkgoRecover()
					Expect(sleeps(writes.ReplicaSets, a)).To(BeTrue())
				})
			}
			wg.Wait()
		})

		DescribeTable("that may have one worker sleeps for under 3s in a row, and a quarter of the time", func(spec string) {
			given(spec)
			var stretch, total time.Duration
			for i, start := 0, clock.Now(); clock.Since(start) < time.Minute; i++ {
				decision := decide(writes.By(operator), writes.Named(strconv.Itoa(i)))
				sleep := decision.RetryAfter + decision.Hold
				if stretch, total = stretch+sleep, total+sleep; decision.Refusal != nil && sleep == 0 {
					stretch = 0 // the worker has moved on
				}
				Expect(stretch).To(BeNumerically("<", 3*time.Second))
				clock.Step(sleep + 10*time.Millisecond)
			}
			Expect(total).To(And(BeNumerically(">", 5*time.Second), BeNumerically("<", 15*time.Second)))
		}, Entry("when it is told to retry", "limit: 1, period: 1s"), Entry("when it is held", "algorithm: LeakyBucket, limit: 5, period: 1s"))

		DescribeTable("is not", func(user, fieldManager string) {
			spend("5s", "team-a")
			manager := func(w *policy.Write) { w.FieldManager = fieldManager }
			Expect([]bool{sleeps(user, manager, a), sleeps(user, manager, b)}).To(HaveEach(BeTrue()))
		},
			Entry("an account that writes at home", writes.Runner, ""),
			Entry("a CI job that runs Helm", operator, "helm"),
			Entry("a CI job that runs kubectl", operator, "kubectl-client-side-apply"),
		)

		DescribeTable("is known by its field manager when it acts as a tenant's account or as a user", func(user, fieldManager string) {
			spend("1s", "team-a")
			manager := func(w *policy.Write) { w.FieldManager = fieldManager }
			Expect([]bool{sleeps(user, manager, a), sleeps(user, manager, b)}).To(Equal([]bool{true, false}))
		}, Entry(nil, writes.Runner, "kustomize-controller"), Entry(nil, writes.Runner, "helm-controller"), Entry(nil, "argo", "argocd-controller"))

		It("may be behind a delete, which a tenant's policy therefore cannot tell to wait for long", func() {
			policies = policy.NewSnapshot([]*policy.Policy{policytest.Compile("team-a", "p", "limit: 1, period: 5m, maxRetryAfter: 5m, "+everything)})
			decide(writes.To("DELETE", "", "pods"), writes.Named("first"))
			Expect(sleeps(writes.Runner, writes.To("DELETE", "", "pods"), writes.Named("second"))).To(BeFalse())
		})

		It("is held for one owner at a time", func() {
			given("algorithm: LeakyBucket, limit: 10, period: 1s")
			decide()
			Expect(decide(writes.By(writes.ReplicaSets), a).Hold).To(BeNumerically(">", 0))
			Expect(decide(writes.By(writes.ReplicaSets), b)).To(And(HaveField("Refusal", Not(BeNil())), HaveField("RetryAfter", BeZero())))
		})
	})
})
