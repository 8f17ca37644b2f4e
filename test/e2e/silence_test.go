package e2e_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("When the cluster is in trouble, Sluice", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("notices a silent connection to the API server, and has a new ban in force within 15s", func(ctx context.Context) {
		Install()
		relay := Must(cluster.NewRelay(0, Kube.APIServerAddress()))
		DeferCleanup(relay.Close)
		replica := StartUnready(cluster.ReplicaOptions{APIServer: testproc.Address(relay.Port)})
		Kube.Service.SetEndpoints(replica)
		Eventually(replica.Ready).Should(Succeed())
		Apply(NewNamespace(), "limit: 1, period: 1h")

		relay.Silence()
		began := time.Now()
		Submit(ns, "limit: 0, period: 1h")
		Eventually(ctx, User(ns, "dev").Create).WithTimeout(time.Minute).WithPolling(200 * time.Millisecond).Should(BeThrottled())
		ExpectPrompt([]time.Duration{time.Since(began)}, 15*time.Second)
	})
})
