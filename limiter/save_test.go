package limiter_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"sluice.dev/sluice/internal/testkit/storetest"
	"sluice.dev/sluice/limiter"
)

var _ = Describe("A portable Memory", func() {
	storetest.Conformance(func(now func() time.Time) limiter.Store {
		return limiter.NewMemory(limiter.MemoryOptions{Now: now, Portable: true})
	})

	var now time.Time
	daily := limiter.Limit{Requests: 2, Period: 24 * time.Hour}
	newStore := func() *limiter.Memory {
		return limiter.NewMemory(limiter.MemoryOptions{Now: func() time.Time { return now }, Portable: true})
	}
	take := func(store *limiter.Memory, check limiter.Check, cost int) limiter.Verdict {
		GinkgoHelper()
		verdict, err := store.Take(context.Background(), []limiter.Check{check}, cost)
		Expect(err).NotTo(HaveOccurred())
		return verdict
	}
	remaining := func(store *limiter.Memory, check limiter.Check) int {
		check.Balance = &limiter.Balance{}
		take(store, check, 1_000_001)
		return check.Balance.Remaining
	}
	move := func(from, to *limiter.Memory) (dropped map[string]int) {
		GinkgoHelper()
		const maxBytes = 1000
		data, dropped, err := from.Save(maxBytes)
		Expect(err).NotTo(HaveOccurred())
		Expect(len(data)).To(BeNumerically("<=", maxBytes))
		Expect(to.Merge(data)).To(Succeed())
		return dropped
	}
	BeforeEach(func() { now = storetest.Start() })

	DescribeTable("answers after any number of restarts as if there had been none", func(algorithm limiter.Algorithm) {
		storetest.Property(func(t *rapid.T) {
			steady, restarted := newStore(), newStore()
			check := limiter.Check{Group: "g", Key: "k", Limit: storetest.DrawLimit(t, algorithm)}
			for range 20 {
				next := newStore()
				move(restarted, next)
				now = now.Add(storetest.DrawPause(t, check.Limit))
				cost := storetest.DrawCost(t, check.Limit)
				NewWithT(t).Expect(take(next, check, cost)).To(Equal(take(steady, check, cost)))
				move(restarted, next) // as when an old process makes its last save
				restarted = next
			}
		})
	}, storetest.EachAlgorithm())

	DescribeTable("keeps whichever bucket has used more", func(algorithm limiter.Algorithm) {
		check := limiter.Check{Limit: limiter.Limit{Algorithm: algorithm, Requests: 10, Period: time.Hour, MaxDelay: time.Hour}}
		more, less := newStore(), newStore()
		take(more, check, 7)
		now = now.Add(time.Second)
		take(less, check, 2)
		move(less, more)
		move(more, less)
		Expect([]int{remaining(more, check), remaining(less, check)}).To(HaveEach(3))
	}, storetest.EachAlgorithm())

	It("saves refusing buckets first, then the slowest to refill, and says what it dropped", func() {
		full, restarted := newStore(), newStore()
		refusing := limiter.Check{Group: "short", Key: "refusing", Limit: limiter.Limit{Requests: 1, Period: time.Minute}}
		take(full, refusing, 1)
		take(full, refusing, 1)
		for i := range 1000 {
			take(full, limiter.Check{Group: "short", Key: strconv.Itoa(i), Limit: refusing.Limit}, 1)
			take(full, limiter.Check{Group: "long", Key: strconv.Itoa(i % 10), Limit: daily}, 1)
		}
		dropped := move(full, restarted)
		Expect(dropped).To(Equal(map[string]int{"short": 1011 - restarted.Len()}))
		Expect(remaining(restarted, refusing)).To(BeZero())
	})

	It("lets no tenant take another's room, and shows no key or tenant", func() {
		full, restarted := newStore(), newStore()
		for i := range 2000 {
			take(full, limiter.Check{Tenant: "greedy", Group: "a", Key: strconv.Itoa(i / 2), Limit: daily}, 2)
		}
		modest := limiter.Check{Tenant: "team-b", Group: "b", Key: "alice", Limit: limiter.Limit{Requests: 5, Period: time.Minute}}
		take(full, modest, 1)
		Expect(move(full, restarted)).To(And(HaveLen(1), HaveKey("a")))
		Expect(remaining(restarted, modest)).To(Equal(4))
		data, _, _ := full.Save(1 << 20)
		Expect(string(data)).NotTo(MatchRegexp("alice|team-b|greedy"))
	})

	It("lets no key tenant take another's room in a group that they share, however often it is saved", func() {
		store := newStore()
		modest := limiter.Check{KeyTenant: "team-b", Group: "shared", Key: "alice", Limit: daily}
		take(store, modest, 1)
		for restart := range 3 {
			for i := range 2000 {
				take(store, limiter.Check{KeyTenant: "greedy", Group: "shared", Key: strconv.Itoa(restart*2000 + i/2), Limit: daily}, 2)
			}
			next := newStore()
			Expect(move(store, next)).To(HaveKey("shared"))
			store = next
		}
		Expect(remaining(store, modest)).To(Equal(1))
		data, _, _ := store.Save(1 << 20)
		Expect(string(data)).NotTo(MatchRegexp("team-b|greedy"))
	})

	It("says how long its unsaved charges last", func() {
		store := newStore()
		take(store, limiter.Check{Limit: daily}, 1)
		take(store, limiter.Check{Limit: limiter.Limit{Requests: 1, Period: time.Second}}, 1)
		Expect(store.Unsaved()).To(Equal(12 * time.Hour))
		move(store, newStore())
		take(store, limiter.Check{Limit: daily}, 2)
		Expect(store.Unsaved()).To(BeZero(), "a refusal changes nothing")
	})

	It("refuses counts that are cut short or newer, and keeps none of them", func() {
		full, restarted := newStore(), newStore()
		take(full, limiter.Check{Key: "a", Limit: daily}, 1)
		take(full, limiter.Check{Key: "b", Limit: daily}, 1)
		data, _, _ := full.Save(1000)
		Expect(restarted.Merge(data[:len(data)-1])).To(MatchError(ContainSubstring("damaged")))
		Expect(restarted.Merge(append([]byte{2}, data[1:]...))).To(MatchError(ContainSubstring("version 2")))
		Expect(restarted.Len()).To(BeZero())
		Expect(limiter.NewMemory(limiter.MemoryOptions{}).Merge(data)).To(MatchError(ContainSubstring("Portable")))
	})

	It("allocates nothing for a known key", func() {
		store, checks := newStore(), []limiter.Check{{Group: "g", Key: "k", Limit: daily}}
		Expect(testing.AllocsPerRun(100, func() {
			_, _ = store.Take(context.Background(), checks, 1)
			store.Adopt(&checks[0], 1)
		})).To(BeZero())
	})

	DescribeTable("adopts another store's refusal, with its wait", func(algorithm limiter.Algorithm) {
		storetest.Property(func(t *rapid.T) {
			shared, standIn := newStore(), newStore()
			check := limiter.Check{Limit: storetest.DrawLimit(t, algorithm)}
			cost := storetest.DrawCost(t, check.Limit)
			for i := 0; i < 20 && check.Verdict.Admitted(); i++ {
				now = now.Add(storetest.DrawPause(t, check.Limit) / 100).Truncate(time.Microsecond)
				check.Verdict = take(shared, check, cost)
			}
			if standIn.Adopt(&check, cost); check.Verdict.Admitted() {
				NewWithT(t).Expect(standIn.Len()).To(BeZero())
			} else {
				NewWithT(t).Expect(take(standIn, check, cost)).To(Equal(check.Verdict))
			}
		})
	}, storetest.EachAlgorithm())
})

// FuzzMerge checks that no counts, however damaged, make a store fail or panic later.
func FuzzMerge(f *testing.F) {
	newStore := func() *limiter.Memory {
		return limiter.NewMemory(limiter.MemoryOptions{Now: storetest.Start, Portable: true})
	}
	var checks []limiter.Check
	for algorithm := range limiter.SlidingWindow + 1 {
		checks = append(checks, limiter.Check{
			Group: "g", Key: strconv.Itoa(int(algorithm)), Limit: limiter.Limit{Algorithm: algorithm, Requests: 5, Period: time.Hour}, Balance: &limiter.Balance{},
		})
	}
	seed := newStore()
	_, _ = seed.Take(context.Background(), checks, 1)
	data, _, _ := seed.Save(1000)
	f.Add(data)

	f.Fuzz(func(t *testing.T, data []byte) {
		store := newStore()
		if store.Merge(data) != nil && store.Len() > 0 {
			t.Fatal("a failed merge left buckets behind")
		}
		if verdict, err := store.Take(context.Background(), checks, 1); err != nil || verdict.Wait < 0 {
			t.Fatal(verdict, err)
		}
	})
}
