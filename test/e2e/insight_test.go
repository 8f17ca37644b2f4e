package e2e_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("An operator can see", Serial, func() {
	var (
		ns      string
		replica *cluster.Replica
	)
	BeforeEach(func() { replica, ns = Running(), NewNamespace() })

	It("the worst offender among 100,000 refusals from 10,000 identities, at a bounded cost", func() {
		policy, caller := Apply(ns, "limit: 0, period: 1h"), CallerOf(replica)
		lines := func(text string) int { return strings.Count(text, "\n") }
		Expect(Admitted(User(ns, "worst"), 1)).To(BeZero())
		series, logged, began := lines(Must(replica.Scrape())), lines(replica.Log()), time.Now()

		Flood(caller, 100_000, func(i int) []byte {
			if i%1000 == 0 {
				return cluster.Review(ns, "worst", "")
			}
			return cluster.Review(ns, fmt.Sprint("user-", i%10_007), "")
		})
		Eventually(StatusOf).WithArguments(policy).Should(HaveField("Throttled", int64(100_001)))
		Expect(StatusOf(policy).TopThrottled).To(HaveLen(10))
		Expect(StatusOf(policy).TopThrottled[0]).To(And(HaveField("User", "worst"), HaveField("Count", int64(101))))

		seconds, statusWrites := int(time.Since(began).Seconds())+1, 0
		for _, e := range AuditEvents(policy.GetName() + "/status") {
			if e.RequestReceivedTimestamp.After(began) {
				statusWrites++
			}
		}
		Expect(statusWrites).To(And(BeNumerically(">", 0), BeNumerically("<=", 1+seconds/10)))
		Expect(len(EventsIn(ns))).To(BeNumerically("<=", 1+seconds/60))
		Expect(lines(replica.Log()) - logged).To(BeNumerically("<=", 50+seconds))
		Expect(lines(Must(replica.Scrape())) - series).To(BeNumerically("<", 50))
		Expect(replica.Metric("go_memstats_heap_inuse_bytes")).To(And(BeNumerically(">", 0), BeNumerically("<", 64<<20)))
	})
})
