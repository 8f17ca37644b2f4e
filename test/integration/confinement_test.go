package integration_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "sluice.dev/sluice/test/internal/harness"
	"sluice.dev/sluice/test/internal/incident"
)

var _ = Describe("The runbook's FlowSchema", Label("slow"), Serial, func() {
	It("makes a frozen writer's flood wait in a queue, and leaves its neighbour alone", func(ctx context.Context) {
		Running()
		namespace := NewNamespace()
		runaway, neighbour := Account(namespace, "runaway"), Account(namespace, "neighbour")
		Sluice("freeze", "--serviceaccount", namespace+":runaway", "--for", "30m")
		DeferCleanup(func() { Sluice("unfreeze", "--serviceaccount", namespace+":runaway") })

		Must(Kube.Run(Must(incident.Confinement(Kube.Cluster, namespace)), "kubectl", "apply", "--filename=-"))
		DeferCleanup(func() { Kubectl("delete", "flowschema,prioritylevelconfiguration", incident.ConfinedLevel) })
		Expect(incident.AwaitLevel(ctx, Kube.Cluster, runaway, incident.ConfinedLevel)).To(Succeed())
		Expect(incident.AwaitLevel(ctx, Kube.Cluster, neighbour, incident.UsualLevel)).To(Succeed())

		const clients = 50
		flooding, stop := context.WithCancel(ctx)
		defer stop()
		ended := make(chan incident.Result, 1)
		go func() {
			bounds := incident.Bounds{Clients: clients, Attempts: 100_000, Time: time.Minute}
			ended <- incident.Repeat(flooding, bounds, func(ctx context.Context, _ int) error { return runaway.Create(ctx) })
		}()
		Eventually(APIServerMetric).WithArguments("apiserver_flowcontrol_current_inqueue_requests", incident.ConfinedLevel).
			Should(BeNumerically(">=", clients*4/5))
		Expect(Admitted(neighbour, 20)).To(Equal(20))
		stop()
		Expect(<-ended).To(And(HaveField("Passed", 0), HaveField("Failed", 0), HaveField("Refused", BeNumerically(">", 0))))
	})
})
