package counts_test

import (
	"context"
	"sync"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/counts"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/testkit/healthtest"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/limiter"
	"sluice.dev/sluice/limiter/valkey"
)

func TestCounts(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Counts")
}

var _ = Describe("A store with a fault", func() {
	var (
		server *valkeytest.Server
		store  *counts.Failover
	)
	start := func() {
		shared, err := valkey.New(valkey.Options{URL: server.URL(), Installation: "test", Timeout: counts.SharedTimeout})
		Expect(err).NotTo(HaveOccurred())
		store = &counts.Failover{Shared: shared, Local: limiter.NewMemory(limiter.MemoryOptions{}), Replicas: (&healthtest.Cluster{}).NewReplica("pod", clock.RealClock{})}
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() { store.Run(ctx) })
		DeferCleanup(func() { cancel(); running.Wait() })
		Eventually(store.Tried, 10*time.Second).Should(BeTrue())
	}
	admitted := func(key string, tries int) (n int) {
		for range tries {
			verdict, err := store.Take(context.Background(), []limiter.Check{{Key: key, Limit: limiter.Limit{Requests: 3, Period: time.Hour}}}, 1)
			Expect(err).NotTo(HaveOccurred())
			if verdict.Admitted() {
				n++
			}
		}
		return n
	}
	resumes := func() {
		Eventually(store.Down, 10*time.Second).Should(BeFalse())
		Expect(admitted("during", 5)).To(Equal(3), "the budget is the shared store's again")
	}
	BeforeEach(func() { server = valkeytest.Start() })

	DescribeTable("counts in memory, waits for the server only once, and goes back", func(fail, mend func()) {
		start()
		Expect(store.Down()).To(BeFalse())
		fail()
		Expect(admitted("first", 1)).To(Equal(1))
		Expect(store.Down()).To(BeTrue())
		Eventually(func() bool { return store.Replicas.View().Has(health.StoreUnavailable) }).Should(BeTrue())
		Expect(admitted("during", 1000)).To(Equal(3))
		Expect(store.Errors()).To(BeNumerically("~", 5, 4))
		mend()
		resumes()
	},
		Entry("frozen", func() { server.Signal(syscall.SIGSTOP) }, func() { server.Signal(syscall.SIGCONT) }),
		Entry("dead", func() { server.Kill() }, func() { server.Restart() }),
		Entry("out of memory", func() { server.Do("CONFIG", "SET", "maxmemory", "1") }, func() { server.Do("CONFIG", "SET", "maxmemory", "0") }),
		Entry("read-only", func() { server.Do("CONFIG", "SET", "min-replicas-to-write", "1") }, func() { server.Do("CONFIG", "SET", "min-replicas-to-write", "0") }),
	)

	It("hands no fresh budget to a client that the server has refused", func() {
		start()
		Expect(admitted("refused", 4)).To(Equal(3))
		server.Signal(syscall.SIGSTOP)
		defer server.Signal(syscall.SIGCONT)
		Expect(admitted("new", 1)).To(Equal(1))
		Expect(admitted("refused", 4)).To(BeZero())
	})

	It("names the cause if the server is Redis 6", func() {
		testproc.Require("redis6-server")
		GinkgoT().Setenv("VALKEY_SERVER", "redis6-server")
		server = valkeytest.Start()
		start()
		Expect(admitted("during", 5)).To(Equal(3))
		Eventually(func() []health.Fault { return store.Replicas.View().Faults() }).
			Should(ContainElement(WithTransform(func(f health.Fault) string { return store.Replicas.Describe(&f) }, ContainSubstring("Redis 7 or later"))))
	})

	It("starts while the server is down", func() {
		server.Kill()
		start()
		Expect(store.Down()).To(BeTrue())
		Expect(admitted("during", 5)).To(Equal(3))
		server.Restart()
		resumes()
	})
})
