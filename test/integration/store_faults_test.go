package integration_test

import (
	"context"
	"fmt"
	"io"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// awaitStore waits until a replica counts in its shared store, or until it has stopped doing so.
func awaitStore(replica *cluster.Replica, inUse bool) {
	GinkgoHelper()
	Eventually(replica.Metric).WithArguments("sluice_store_fallback").WithTimeout(10 * time.Second).
		Should(WithTransform(func(fallback float64) bool { return fallback == 0 }, Equal(inUse)))
}

// stall runs a function while a server takes connections and answers nothing.
func stall(server *valkeytest.Server, run func()) {
	server.Signal(syscall.SIGSTOP)
	defer server.Signal(syscall.SIGCONT)
	run()
}

var _ = Describe("When the shared store", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	lossShowsWithin := intervals.StoreInspection + intervals.Status + slack

	runningOn := func(url string, values ...string) *cluster.Replica {
		return Running(append(values, "store.url="+url, FailClosed)...)
	}

	DescribeTable("loses its counts, the status says so with no further write", func(lose func(server *valkeytest.Server)) {
		server := valkeytest.Start()
		replica := Running("store.url="+server.URL(), FailClosed)
		policy := ApplyBeforeFault(ns, "limit: 5, period: 24h")
		Expect(Admitted(User(ns, "dev"), 5)).To(Equal(5))
		Eventually(DegradedOf(policy)).Should(BeExact())
		Expect(replica.Metric("sluice_store_may_evict")).To(BeZero())

		lose(server)
		Eventually(DegradedOf(policy)).WithTimeout(lossShowsWithin).Should(BeFault(v1alpha1.ReasonCountsLost))
		ExpectTraces(Kube.Replicas[0], v1alpha1.ReasonCountsLost)
	},
		Entry("to FLUSHALL", func(server *valkeytest.Server) { server.Do("FLUSHALL") }),
		Entry("to an empty restart while no replica runs", func(server *valkeytest.Server) {
			KillReplicas()
			server.Restart()
			Start(1)
		}),
	)

	It("may evict keys, the status names its policy, and reports the loss once it evicts", func() {
		server := valkeytest.Start("maxmemory 8mb", "maxmemory-policy allkeys-lru")
		replica := Running("store.url="+server.URL(), FailClosed)
		policy := ApplyBeforeFault(ns, "limit: 5, period: 24h")
		Expect(Admitted(User(ns, "dev"), 5)).To(Equal(5))
		Eventually(DegradedOf(policy)).Should(And(HaveField("Status", metav1.ConditionFalse), Say("allkeys-lru")))
		Expect(replica.Metric("sluice_store_may_evict")).To(BeEquivalentTo(1))

		By("another user of the server filling it")
		for i := range 40 {
			server.Do("SETRANGE", fmt.Sprint("filler-", i), "250000", "x")
		}
		Expect(server.Do("INFO", "stats")).To(MatchRegexp(`evicted_keys:[1-9]`))
		Eventually(DegradedOf(policy)).WithTimeout(lossShowsWithin).Should(And(BeFault(v1alpha1.ReasonCountsLost), Say("evict")))
	})

	It("stalls, a client that was refused for a day stays refused", func() {
		server := valkeytest.Start()
		replica := runningOn(server.URL())
		Apply(ns, "limit: 5, period: 24h, algorithm: FixedWindow")
		refused := User(ns, "refused")
		Expect(Admitted(refused, 6)).To(Equal(5))

		stall(server, func() {
			awaitStore(replica, false)
			Expect(Admitted(refused, 8)).To(BeZero())
			Expect(Admitted(User(ns, "newcomer"), 8)).To(Equal(5))
		})
		awaitStore(replica, true)
		Expect(Admitted(refused, 8)).To(BeZero())
	})

	It("has a frozen Sentinel, Sluice is back on the store within 10s of a stall, and still shuts down", Label("slow"), func() {
		primary := valkeytest.Start()
		inUse, spare := valkeytest.StartTwoSentinelsOf(primary)
		replica := runningOn(valkeytest.SentinelURL(inUse, spare))
		Apply(ns, "limit: 5, period: 24h")
		dev := User(ns, "dev")
		Expect(Admitted(dev, 3)).To(Equal(3))

		// The client asks its Sentinel every 2 s, so after this it is waiting for an answer.
		untilAsked := func() {
			Consistently(replica.Metric, 2500*time.Millisecond).WithArguments("sluice_store_fallback").Should(BeZero())
		}
		stall(inUse, func() {
			untilAsked()
			stall(primary, func() { awaitStore(replica, false) })
			awaitStore(replica, true)
			Expect(Admitted(dev, 8)).To(Equal(2))

			stall(spare, func() {
				untilAsked()
				Terminate(replica)
			})
		})
	})

	It("is to be closed at shutdown, it first counts the last review", func(ctx context.Context) {
		replica := runningOn(valkeytest.Start().URL(), "drainDelay=1s")
		policy := Apply(ns, "limit: 1, period: 24h")

		By("sending half of a review, and the rest once the replica has stopped listening")
		caller, review := CallerOf(replica), cluster.Review(ns, "dev", "")
		body, sender := io.Pipe()
		DeferCleanup(sender.Close)
		allowed := make(chan bool, 1)
		go func() {
			defer GinkgoRecover()
			allowed <- Must(caller.PostFrom(body))
		}()
		Must(sender.Write(review[:len(review)/2]))
		replica.Terminate()
		Eventually(dial).WithArguments(replica.Webhook).Should(MatchError(syscall.ECONNREFUSED))
		Consistently(replica.Exited(), 500*time.Millisecond).ShouldNot(BeClosed())
		Must(sender.Write(review[len(review)/2:]))
		Expect(sender.Close()).To(Succeed())
		Eventually(allowed).Should(Receive(BeTrue()))
		Expect(replica.ExitCode()).To(BeZero())

		StartSuccessor(policy)
		Expect(User(ns, "dev").Create(ctx)).To(BeThrottled())
	})
})
