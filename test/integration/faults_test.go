package integration_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The status reports", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("the 43 banned writes that passed between a kill and the next start", func() {
		ExpectUncountedWrites(func(_ *cluster.Replica, write func()) *cluster.Replica {
			KillReplicas()
			write()
			return Start(1)[0]
		})
	})

	It("replicas that count apart, although the chart asked for one", func() {
		Install()
		replicas := Start(3)
		policy := Apply(ns, "limit: 20, period: 24h")
		Eventually(DegradedOf(policy)).WithTimeout(intervals.Rollout + intervals.Heartbeat + intervals.Status + slack).Should(BeFault(v1alpha1.ReasonPerReplicaCounts))
		Eventually(func() (sum float64) {
			for _, replica := range replicas {
				sum += Must(replica.Metric("sluice_fault", v1alpha1.ReasonPerReplicaCounts))
			}
			return sum
		}).Should(BeNumerically(">=", 1))
		Eventually(EventsIn).WithArguments(cluster.Namespace).Should(ContainElement(HaveField("Reason", v1alpha1.ReasonPerReplicaCounts)))
	})
})
