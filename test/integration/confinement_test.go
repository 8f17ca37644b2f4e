package integration_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/testkit/testproc"
	. "sluice.dev/sluice/test/internal/harness"
	"sluice.dev/sluice/test/internal/incident"
)

var _ = Describe("sluice freeze --confine", Label("slow"), Serial, func() {
	confinements := func() []string {
		return strings.Fields(Kubectl("get", "flowschemas,prioritylevelconfigurations", "--selector", v1alpha1.FreezeLabel, "--output", "name"))
	}

	It("leaves nothing behind when the freeze runs out", func() {
		testproc.Require("kube-controller-manager")
		Running()
		Sluice("freeze", "--user", "runaway", "--for", "30m", "--confine", "--dry-run=server")
		Expect(confinements()).To(BeEmpty())
		Sluice("freeze", "--user", "runaway", "--for", "30m", "--confine")
		Expect(confinements()).To(HaveLen(2))
		clock.Step(time.Hour)
		Eventually(confinements).WithTimeout(2 * time.Minute).WithPolling(500 * time.Millisecond).Should(BeEmpty())
	})

	It("makes a frozen writer's flood wait in a queue, and leaves its neighbour alone", func(ctx context.Context) {
		Running()
		namespace := NewNamespace()
		runaway, neighbour := Account(namespace, "runaway"), Account(namespace, "neighbour")
		Sluice("freeze", "--serviceaccount", namespace+":runaway", "--for", "30m", "--confine")
		DeferCleanup(func() {
			Sluice("unfreeze", "--serviceaccount", namespace+":runaway")
			Expect(confinements()).To(BeEmpty())
		})
		level := Must(incident.ConfinedLevel(Kube.Cluster))
		Expect(incident.AwaitLevel(ctx, Kube.Cluster, runaway, level)).To(Succeed())
		Expect(incident.AwaitLevel(ctx, Kube.Cluster, neighbour, incident.UsualLevel)).To(Succeed())

		const clients = 50
		flooding, stop := context.WithCancel(ctx)
		defer stop()
		ended := make(chan incident.Result, 1)
		go func() {
			bounds := incident.Bounds{Clients: clients, Attempts: 100_000, Time: time.Minute}
			ended <- incident.Repeat(flooding, bounds, func(ctx context.Context, _ int) error { return runaway.Create(ctx) })
		}()
		Eventually(APIServerMetric).WithArguments("apiserver_flowcontrol_current_inqueue_requests", level).
			Should(BeNumerically(">=", clients*4/5))
		Expect(Admitted(neighbour, 20)).To(Equal(20))
		stop()
		Expect(<-ended).To(And(HaveField("Passed", 0), HaveField("Failed", 0), HaveField("Refused", BeNumerically(">", 0))))
	})
})
