package admission_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/internal/testkit/writes"
	"sluice.dev/sluice/limiter"
	"sluice.dev/sluice/limiter/valkey"
)

var _ = Describe("With Valkey", func() {
	const everything = `, resourceRules: [{resources: ["*/*"], operations: ["*"]}]`
	var server *valkeytest.Server
	BeforeEach(func() { server = valkeytest.Start() })

	replica := func(spec string) *rig {
		GinkgoHelper()
		store, err := valkey.New(valkey.Options{URL: server.URL(), Installation: "a"})
		Expect(err).NotTo(HaveOccurred())
		Expect(store.Connect()).To(Succeed())
		DeferCleanup(store.Close)
		r := newRig(spec + everything)
		r.Store, r.StoreIsShared = store, true
		return r
	}
	replicas := func(spec string) []*rig { return []*rig{replica(spec), replica(spec), replica(spec)} }
	patch := func(version string, kib int) writes.Change {
		return func(w *policy.Write) {
			w.Operation, w.Object, w.OldObject = "UPDATE", &policy.Object{Size: kib << 10}, &policy.Object{UID: "u", ResourceVersion: version}
		}
	}

	Describe("a patch whose tries each go to another replica", func() {
		DescribeTable("is charged once", func(spec string) {
			all := replicas("limit: 5, " + spec)
			for _, r := range all {
				Expect(r.within(1, patch("1", 1))).To(Equal(1))
			}
			Expect(all[0].within(10)).To(Equal(4))
		},
			Entry("in mode Enforce", "mode: Enforce"),
			Entry("in mode Audit", "mode: Audit"),
			Entry("under a sliding window", "algorithm: SlidingWindow"),
		)

		It("is charged once when the tries race", func() {
			all := replicas("limit: 50")
			for version := range 10 {
				var wg sync.WaitGroup
				for _, r := range all {
					wg.Go(func() {
						defer GinkgoRecover()
						Expect(r.within(1, patch(strconv.Itoa(version), 1))).To(Equal(1))
					})
				}
				wg.Wait()
			}
			Expect(all[0].within(50)).To(Equal(40))
		})

		It("pays only for the bytes that no other try has paid for", func() {
			all := replicas("limit: 100, unit: KiB")
			Expect([]int{all[0].within(1, patch("1", 10)), all[1].within(1, patch("1", 96)), all[2].within(1, patch("1", 50))}).To(HaveEach(1))
			Expect(all[0].within(10)).To(Equal(4))
		})

		DescribeTable("passes on a replica that has since refused another write", func(spec string) {
			all := replicas(spec)
			Expect(all[0].within(1, patch("1", 1))).To(Equal(1))
			Expect(all[1].within(2, patch("2", 1))).To(BeZero())
			Expect(all[1].within(1, patch("1", 1))).To(Equal(1))
		}, Entry("for its rate", "limit: 1"), Entry("and begun a lockout", "lockout: UntilReset"))

		It("begins no lockout by finding the budget spent", func() {
			all := replicas("lockout: UntilReset")
			for _, r := range all {
				Expect(r.within(1, patch("1", 1))).To(Equal(1))
				Expect(r.Lockouts.Count(r.policy, r.clock.Now())).To(BeZero())
			}
		})

		It("lifts no ban that has come since", func() {
			Expect(replica("limit: 1").within(1, patch("1", 1))).To(Equal(1))
			Expect(replica("limit: 0").within(1, patch("1", 1))).To(BeZero())
		})
	})

	Describe("the calls to the store", func() {
		calls := func(during func()) int {
			GinkgoHelper()
			before := server.Calls("evalsha")
			during()
			return server.Calls("evalsha") - before
		}
		dryRun := writes.Change(func(w *policy.Write) { w.DryRun = true })
		evict := writes.Change(func(w *policy.Write) {
			w.Resource.Subresource = "eviction"
			w.SetEviction(&metav1.DeleteOptions{})
		})

		It("are one for a write that passes", func() {
			r := replica("limit: 9")
			r.decide()
			Expect(calls(func() { r.decide(patch("1", 1)) })).To(Equal(1))
			Expect(calls(func() { r.decide(evict) })).To(Equal(1))
		})

		DescribeTable("stop once a client has been refused", func(spec string, changes ...writes.Change) {
			r := replica(spec)
			Expect(r.within(2, writes.Named("first"))).To(Equal(1))
			isRefused := Or(HaveField("Refusal", Not(BeNil())), HaveField("Forecast", Not(BeNil())))
			Expect(r.decide(changes...)).To(isRefused)
			Expect(calls(func() {
				for range 100 {
					Expect(r.decide(changes...)).To(isRefused)
				}
			})).To(BeZero())
		},
			Entry("for its rate", "limit: 1"),
			Entry("under a timed lockout", "lockout: 30m"),
			Entry("and sends dry runs", "limit: 1", dryRun),
			Entry("and sends dry runs under a timed lockout", "lockout: 30m", dryRun),
			Entry("and sends dry runs under a lockout until reset", "lockout: UntilReset", dryRun),
			Entry("and repeats a patch", "limit: 1", patch("1", 1)),
			Entry("and repeats a patch under a timed lockout", "lockout: 30m", patch("1", 1)),
			Entry("and repeats an eviction", "limit: 1", evict),
		)

		DescribeTable("stop for a refused client that goes from object to object, once no receipt can be left", func(spec string) {
			r := replica(spec)
			r.within(2, patch("0", 1))
			r.within(2, patch("1", 1))
			r.clock.Step(2 * time.Second)
			Expect(calls(func() {
				for version := range 100 {
					Expect(r.within(1, patch(strconv.Itoa(2+version), 1))).To(BeZero())
					r.clock.Step(time.Second)
				}
			})).To(BeZero())
		}, Entry("for its rate", "limit: 1"), Entry("under a timed lockout", "lockout: 30m"))
	})
})

// A countingStore counts the calls to another store.
type countingStore struct {
	limiter.Store
	calls atomic.Int64
}

func (s *countingStore) Take(ctx context.Context, checks []limiter.Check, cost int) (limiter.Verdict, error) {
	s.calls.Add(1)
	return s.Store.Take(ctx, checks, cost)
}

var _ = It("does not ask the store again for a budget that has refilled under a timed lockout", func() {
	r := newRig("period: 1s, lockout: 30m")
	store := &countingStore{Store: r.Store}
	r.Store = store
	r.within(2)
	r.clock.Step(time.Minute)
	r.decide()
	before := store.calls.Load()
	for range 100 {
		r.clock.Step(time.Second)
		Expect(r.within(1)).To(BeZero())
	}
	Expect(store.calls.Load()).To(Equal(before))
})

var _ = It("keeps no receipt for an update in a store that is not shared", func() {
	r := newRig(`resourceRules: [{resources: [pods], operations: [UPDATE]}]`)
	Expect(r.within(2, writes.To("UPDATE", "", "pods"), writes.Objects(&policy.Object{}, &policy.Object{UID: "u", ResourceVersion: "1"}))).To(Equal(2))
	Expect(r.Store.(*limiter.Memory).Len()).To(Equal(1))
})
