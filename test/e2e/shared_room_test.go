package e2e_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A tenant cannot spend shared room", Serial, func() {
	It("by annotating 500 policies with 250 kB each, so that a replica cannot start within its memory limit", func() {
		Running()
		tenant, padding := NewNamespace(), strings.Repeat("x", 250_000)
		SubmitMany(500, func(int) client.Object {
			policy := PolicyOf(tenant, "limit: 10, period: 24h, per: [Object]")
			policy.SetAnnotations(map[string]string{"example.com/padding": padding})
			return policy
		})

		// The replica inherits this, and then lists as it must on an API server that cannot stream a list.
		GinkgoT().Setenv("KUBE_FEATURE_WatchListClient", "false")
		ExpectMemoryUnder(0.75, StartEnforcing(500)) // The binary's own pages are part of this.
	})

	It("by queueing large reviews ahead of another's", func() {
		replica, greedy, quiet := Running(), NewNamespace(), NewNamespace()
		Apply(quiet, "limit: 0, period: 1h")
		flooder, bystander := CallerOf(replica), CallerOf(replica)
		huge, large := cluster.Review(greedy, "greedy", strings.Repeat("x", 12_000_000)), cluster.Review(quiet, "dev", strings.Repeat("x", 1_000_000))

		const reviews = 128
		var answered atomic.Int64
		var flooding sync.WaitGroup
		defer flooding.Wait()
		flooding.Go(func() {
			Together(reviews, func(int) int {
				Expect(flooder.Post(huge)).To(BeTrue())
				return int(answered.Add(1))
			})
		})

		var waits []time.Duration
		Eventually(answered.Load).WithPolling(10 * time.Millisecond).Should(BeNumerically(">=", 8))
		for range 3 {
			began := time.Now()
			Expect(bystander.Post(large)).To(BeFalse())
			waits = append(waits, time.Since(began))
		}
		ahead := reviews - answered.Load()
		ExpectPrompt(waits, time.Second)
		Expect(ahead).To(BeNumerically(">", reviews/4), "the bystander must overtake much of the flood")
	})
})
