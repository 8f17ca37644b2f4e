package e2e_test

import (
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("Sluice is never silently off", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("admits nothing past a ban during a rolling restart", func() {
		old := Running("drainDelay=2s")
		Apply(ns, "limit: 0, period: 1h")
		load := StartTraffic(User(ns, "dev"))
		for range 2 {
			next := Start(1)[0]
			// Endpoints lag behind a pod's termination.
			Kube.Service.SetEndpoints(old, next)
			stopped := time.Now()
			old.Signal(syscall.SIGTERM)
			Eventually(old.Ready).ShouldNot(Succeed())
			load.Await(20)
			Kube.Service.SetEndpoints(next)

			Expect(old.ExitCode()).To(BeZero())
			Expect(time.Since(stopped)).To(BeNumerically(">=", 2*time.Second))
			load.Await(20)
			old = next
		}
		load.Stop()
		Expect(Stored(ns)).To(BeZero())
	})
})
