package limiter_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/storetest"
	"sluice.dev/sluice/limiter"
)

func TestLimiter(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Limiter")
}

var _ = Describe("Memory", func() {
	storetest.Conformance(func(now func() time.Time) limiter.Store {
		return limiter.NewMemory(limiter.MemoryOptions{Now: now})
	})

	var (
		now     time.Time
		store   *limiter.Memory
		evicted map[string]int
	)
	hourly := limiter.Limit{Requests: 1, Period: time.Hour}
	admits := func(group, key string, limit limiter.Limit) bool {
		GinkgoHelper()
		verdict, err := store.Take(context.Background(), []limiter.Check{{Group: group, Key: key, Limit: limit}}, 1)
		Expect(err).NotTo(HaveOccurred())
		return verdict.Admitted()
	}
	flood := func(group string, keys int, limit limiter.Limit) {
		for i := range keys {
			admits(group, strconv.Itoa(i), limit)
		}
	}
	BeforeEach(func() {
		now, evicted = storetest.Start(), map[string]int{}
		store = limiter.NewMemory(limiter.MemoryOptions{
			Now:        func() time.Time { return now },
			MaxBuckets: 100,
			OnEvict:    func(group string, n int) { evicted[group] += n },
		})
	})

	DescribeTable("drops an idle bucket once it is as good as new, and not before",
		func(algorithm limiter.Algorithm, idle time.Duration) {
			admits("g", "k", limiter.Limit{Algorithm: algorithm, Requests: 4, Period: time.Minute})
			now = now.Add(idle - time.Microsecond)
			store.Sweep()
			Expect(store.Len()).To(Equal(1))
			now = now.Add(time.Microsecond)
			store.Sweep()
			Expect(store.Len()).To(BeZero())
		},
		Entry("TokenBucket", limiter.TokenBucket, 15*time.Second),
		Entry("LeakyBucket", limiter.LeakyBucket, 15*time.Second),
		Entry("FixedWindow", limiter.FixedWindow, time.Minute),
		Entry("SlidingWindow", limiter.SlidingWindow, time.Minute),
	)

	It("forgets one group and keeps the others", func() {
		flood("gone", 3, hourly)
		flood("kept", 2, hourly)
		store.Forget("gone")
		Expect(store.Len()).To(Equal(2))
		Expect(admits("gone", "0", hourly)).To(BeTrue())
		Expect(admits("kept", "0", hourly)).To(BeFalse())
	})

	It("is exact up to its bound", func() {
		flood("g", 100, hourly)
		for i := range 100 {
			Expect(admits("g", strconv.Itoa(i), hourly)).To(BeFalse())
		}
		Expect(evicted).To(BeEmpty())
	})

	It("makes room with idle buckets before it evicts", func() {
		flood("idle", 40, limiter.Limit{Requests: 1, Period: time.Second})
		now = now.Add(time.Second)
		flood("busy", 100, hourly)
		Expect(evicted).To(BeEmpty())
	})

	It("evicts from the largest group, and its refusing buckets last", func() {
		flood("small", 30, hourly)
		admits("large", "offender", hourly)
		Expect(admits("large", "offender", hourly)).To(BeFalse())

		flood("large", 5000, hourly)

		Expect(store.Len()).To(BeNumerically("<=", 100))
		Expect(evicted).To(Equal(map[string]int{"large": 5031 - store.Len()}))
		Expect(admits("large", "offender", hourly)).To(BeFalse())
		for i := range 30 {
			Expect(admits("small", strconv.Itoa(i), hourly)).To(BeFalse())
		}
	})

	It("counts a tenant's many small groups as one, and cuts its largest first", func() {
		takeIn := func(tenant, group, key string) {
			Expect(store.Take(context.Background(), []limiter.Check{{Tenant: tenant, Group: group, Key: key, Limit: hourly}}, 1)).Error().NotTo(HaveOccurred())
		}
		flood("alone", 25, hourly)
		for i := range 25 {
			takeIn("neighbour", "theirs", strconv.Itoa(i))
		}
		takeIn("greedy", "small", "k")
		for i := range 2000 {
			takeIn("greedy", strconv.Itoa(i%10), strconv.Itoa(i))
		}

		Expect(store.Len()).To(BeNumerically("<=", 100))
		Expect(evicted).To(And(HaveLen(10), Not(Or(HaveKey("alone"), HaveKey("theirs"), HaveKey("small")))))
	})

	DescribeTable("makes room in batches, so that a flood at the bound stays cheap", func(period time.Duration) {
		const keys = 20_000
		readings := 0 // one for each request, and one each time that it makes room
		store = limiter.NewMemory(limiter.MemoryOptions{MaxBuckets: 3200, Now: func() time.Time { readings++; return now }})
		for i := range keys {
			now = now.Add(time.Millisecond)
			limit := limiter.Limit{Requests: 1, Period: period}
			for range 2 { // the second is refused
				admits("g", strconv.Itoa(i), limit)
			}
		}
		Expect(readings - 2*keys).To(BeNumerically("<", keys/50))
	},
		Entry("when every bucket is refusing", time.Hour),
		Entry("when they expire as fast as they come", 3200*time.Millisecond),
	)

	It("loses no charge to a sweep that runs beside it", Label("slow"), func() {
		store = limiter.NewMemory(limiter.MemoryOptions{})
		var (
			wg     sync.WaitGroup
			done   atomic.Bool
			sweeps atomic.Int64
		)
		wg.Go(func() {
			for !done.Load() {
				store.Sweep()
				sweeps.Add(1)
			}
		})
		defer wg.Wait()
		defer done.Store(true)

		// A sweep removes a group that is empty, as a new group is until its first
		// charge. Only a charge during which a sweep ended counts as a try. With
		// a single processor few do, so the number of charges has a bound too.
		const wantedTries, maxCharges = 2000, 200_000
		for tries, charges := 0, 0; tries < wantedTries && charges < maxCharges; charges++ {
			before := sweeps.Load()
			Expect(admits("g", "k", hourly)).To(BeTrue())
			if sweeps.Load() > before {
				tries++
			}
			Expect(admits("g", "k", hourly)).To(BeFalse())
			store.Forget("g")
		}
		Expect(sweeps.Load()).To(BeNumerically(">", 0))
	})

	DescribeTable("allocates nothing for a known key", func(algorithm limiter.Algorithm) {
		limit := limiter.Limit{Algorithm: algorithm, Requests: 50, Period: time.Hour}
		checks := []limiter.Check{{Group: "a", Key: "k", Limit: limit}, {Group: "b", Key: "k", Limit: limit}}
		Expect(testing.AllocsPerRun(100, func() { _, _ = store.Take(context.Background(), checks, 1) })).To(BeZero())
	}, storetest.EachAlgorithm())
})
