package admission_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/writes"
	"sluice.dev/sluice/limiter"
)

var _ = Describe("When one namespace spends 4,000 budgets of a cluster policy, other namespaces' budgets stay spent", func() {
	const checkpointBytes = 128 << 10
	account := func(namespace string, i int) []writes.Change {
		return []writes.Change{writes.By(policy.ServiceAccountUser(namespace, fmt.Sprint("a", i))), writes.In(namespace)}
	}
	clusterScoped := func(namespace string, i int) []writes.Change { return append(account(namespace, i), writes.In("")) }
	owner := func(namespace string, i int) []writes.Change {
		return []writes.Change{writes.By(writes.ReplicaSets), writes.In(namespace), writes.OwnedBy(fmt.Sprint("rs", i))}
	}
	label := func(namespace string, i int) []writes.Change {
		return append(account(namespace, 0), writes.Objects(&policy.Object{Labels: map[string]string{"app": fmt.Sprint(namespace, i)}}, nil))
	}
	entries := []TableEntry{
		Entry("by user", "User", account),
		Entry("by user and namespace", "User, Namespace", account),
		Entry("by user and namespace, in cluster-scoped writes", "User, Namespace", clusterScoped),
		Entry("by owner", "Owner", owner),
		Entry("by a label of the object", `"ObjectLabel:app"`, label),
	}

	// Each of ten namespaces spends five budgets. The flood comes later, and is refused, so its buckets look more worth keeping.
	forOthers := func(r *rig, write func(string, int) []writes.Change) (passed int) {
		for i := range 50 {
			passed += r.within(1, write(fmt.Sprint("team-", i%10), i)...)
		}
		return passed
	}
	flood := func(r *rig, write func(string, int) []writes.Change, first int) {
		r.clock.Step(time.Second)
		for i := range 4000 {
			r.within(2, write("greedy", first+i)...)
		}
	}

	DescribeTable("over restarts", func(per string, write func(string, int) []writes.Change) {
		r := newRig("per: [" + per + "]")
		store := limiter.NewMemory(limiter.MemoryOptions{Now: r.clock.Now, Portable: true})
		r.Store = store
		Expect(forOthers(r, write)).To(Equal(50))
		for restart := range 3 {
			flood(r, write, restart*4000)
			saved, dropped, err := store.Save(checkpointBytes)
			Expect(err).NotTo(HaveOccurred())
			Expect(len(saved)).To(BeNumerically("<=", checkpointBytes))
			Expect(dropped).NotTo(BeEmpty())
			store = limiter.NewMemory(limiter.MemoryOptions{Now: r.clock.Now, Portable: true})
			Expect(store.Merge(saved)).To(Succeed())
			r.Store = store
		}
		Expect(forOthers(r, write)).To(BeZero())
	}, entries)

	DescribeTable("in a full bucket table", func(per string, write func(string, int) []writes.Change) {
		r := newRig("per: [" + per + "]")
		r.Store = limiter.NewMemory(limiter.MemoryOptions{Now: r.clock.Now, MaxBuckets: 1000})
		Expect(forOthers(r, write)).To(Equal(50))
		flood(r, write, 0)
		Expect(forOthers(r, write)).To(BeZero())
	}, entries)
})
