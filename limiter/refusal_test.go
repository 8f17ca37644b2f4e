package limiter_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"sluice.dev/sluice/internal/testkit/storetest"
	"sluice.dev/sluice/limiter"
)

var _ = Describe("A Memory that is asked again what it has refused", func() {
	ctx := context.Background()

	// A check that asks for its Balance is always weighed, so the second store repeats no refusal.
	DescribeTable("answers as if it had weighed the request", func(algorithm limiter.Algorithm) {
		storetest.Property(func(t *rapid.T) {
			g, now := NewWithT(t), storetest.Start()
			options := limiter.MemoryOptions{Now: func() time.Time { return now }, Portable: true}
			stores := []*limiter.Memory{limiter.NewMemory(options), limiter.NewMemory(options)}
			check := limiter.Check{Group: "g", Key: "k", Cost: 1, Limit: limiter.Limit{Algorithm: algorithm, Requests: 2, Period: time.Minute}}
			take := func(checks ...limiter.Check) {
				weighed := append([]limiter.Check(nil), checks...)
				weighed[0].Balance = &limiter.Balance{}
				want, err := stores[1].Take(ctx, weighed, 1)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(stores[0].Take(ctx, checks, 1)).To(Equal(want))
				g.Expect(checks[0].Verdict).To(Equal(weighed[0].Verdict))
			}
			changes := []func(){
				func() { now = now.Add(time.Duration(rapid.IntRange(-150, 40).Draw(t, "seconds")) * time.Second) },
				func() { check.Cost = rapid.IntRange(1, 3).Draw(t, "cost") },
				func() { check.Limit.Requests = rapid.IntRange(1, 4).Draw(t, "requests") },
				func() { check.Shadow = !check.Shadow },
				func() { check.ResetAt = rapid.SampledFrom([]time.Time{{}, {}, now}).Draw(t, "reset") },
				func() {
					take(limiter.Check{Group: "g", Key: "k", Limit: check.Limit}, limiter.Check{Group: "other", Limit: check.Limit})
				},
				func() {
					refused := check
					refused.Verdict.Wait = 20 * time.Second
					stores[0].Adopt(&refused, 1)
					stores[1].Adopt(&refused, 1)
				},
				func() { stores[0].Forget("g"); stores[1].Forget("g") },
				func() {
					spent, other := check, limiter.NewMemory(options)
					spent.Cost = check.Limit.Requests
					_, _ = other.Take(ctx, []limiter.Check{spent}, 1)
					saved, _, _ := other.Save(1000)
					g.Expect([]error{stores[0].Merge(saved), stores[1].Merge(saved)}).To(HaveEach(Succeed()))
				},
			}
			for range 60 {
				now = now.Add(time.Duration(rapid.IntRange(0, 5).Draw(t, "pause")) * time.Second)
				changes[rapid.IntRange(0, len(changes)-1).Draw(t, "change")]()
				for range rapid.IntRange(0, 3).Draw(t, "requests") {
					take(check)
				}
			}
		})
	}, storetest.EachAlgorithm())

	It("notices when a clock that stepped back has caught up", func() {
		start := storetest.Start()
		now := start
		store := limiter.NewMemory(limiter.MemoryOptions{Now: func() time.Time { return now }})
		admits := func(at time.Duration, requests int) bool {
			now = start.Add(at)
			verdict, err := store.Take(ctx, []limiter.Check{{Group: "g", Limit: limiter.Limit{Requests: requests, Burst: 1, Period: time.Minute}}}, 1)
			Expect(err).NotTo(HaveOccurred())
			return verdict.Admitted()
		}
		Expect([]bool{admits(0, 1), admits(-50*time.Second, 1), admits(time.Second, 1)}).To(HaveExactElements(true, false, false))

		By("not taking a second, short step back for one that is longer than a raised limit's refill")
		Expect(admits(-time.Second, 2)).To(BeFalse())
	})

	// Two keys may share a shard, which keeps only one of their refusals. That is down to a random seed.
	It("admits it once its bucket has been evicted", MustPassRepeatedly(10), func() {
		store := limiter.NewMemory(limiter.MemoryOptions{Now: storetest.Start, MaxBuckets: 2})
		admits := func(group, key string) bool {
			verdict, err := store.Take(ctx, []limiter.Check{{Group: group, Key: key, Limit: limiter.Limit{Requests: 1, Period: time.Hour}}}, 1)
			Expect(err).NotTo(HaveOccurred())
			return verdict.Admitted()
		}
		Expect([]bool{admits("g", "a"), admits("g", "a"), admits("g", "b"), admits("g", "b")}).To(HaveExactElements(true, false, true, false))
		Expect(admits("other", "c")).To(BeTrue())
		Expect([]bool{admits("g", "a"), admits("g", "b")}).To(ContainElement(true))
	})

	It("allocates nothing", func() {
		store := limiter.NewMemory(limiter.MemoryOptions{Now: storetest.Start})
		checks := []limiter.Check{{Group: "g", Limit: limiter.Limit{Requests: 1, Period: time.Hour}}}
		Expect(testing.AllocsPerRun(100, func() { _, _ = store.Take(ctx, checks, 1) })).To(BeZero())
		Expect(checks[0].Verdict.Wait).To(Equal(time.Hour))
	})
})
