package integration_test

import (
	"context"
	"runtime"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The status does not call the count exact", func() {
	const banOnDev = "limit: 0, period: 1h, subjects: [{kind: User, name: dev}], resourceRules: [{resources: [configmaps]}]"
	var ns string
	BeforeEach(func() { ns = NewNamespace() })
	beUnverified := HaveField("Reason", v1alpha1.ReasonUnverified)

	DescribeTable("after the webhook configuration is replaced", func(restart bool) {
		replica := Running()
		ban := ApplyBeforeFault(ns, banOnDev)
		Eventually(DegradedOf(ban)).Should(BeExact())
		rendered := Must(Kube.Run("", "helm", append([]string{"template", "--show-only=templates/webhook.yaml"}, Kube.ChartArgs()...)...))

		if restart {
			Terminate(replica)
		}
		Must(Kube.Run(rendered, "kubectl", "replace", "-f", "-"))
		if restart {
			StartSuccessor(ban)
		}
		Eventually(DegradedOf(ban)).Should(And(BeFault(v1alpha1.ReasonWritesUncounted), Say("^At .* was deleted, replaced or edited")))
		Expect(Admitted(User(ns, "dev"), 3)).To(BeZero())
	}, Entry("under a running replica", false), Entry("while no replica runs", true))

	It("after writes passed an API server that then restarted, all while Sluice was stopped", Label("slow"), func(ctx context.Context) {
		if runtime.GOOS != "linux" {
			Skip("listening on " + cluster.SecondAPIServer + " needs Linux")
		}
		startSecond := func() (kill func(), dev *cluster.Writer) {
			second, config, err := Kube.StartSecondAPIServer(ctx)
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(second.Kill)
			config.Impersonate.UserName, config.Impersonate.Groups = "dev", []string{"system:masters"}
			return second.Kill, Must(cluster.NewWriter(config, ns))
		}
		kill, dev := startSecond()
		Expect(Kube.ListAPIServers(ctx, cluster.FirstAPIServer, cluster.SecondAPIServer)).To(Succeed())
		DeferCleanup(Kube.ListAPIServers, context.Background(), cluster.FirstAPIServer)
		replica := Running()
		ban := ApplyBeforeFault(ns, banOnDev)
		Eventually(DegradedOf(ban)).Should(BeExact())
		Expect(Admitted(dev, 1)).To(BeZero())

		Terminate(replica)
		Expect(Admitted(dev, 23)).To(Equal(23))
		kill()
		startSecond()
		StartSuccessor(ban)
		Eventually(DegradedOf(ban)).Should(And(beUnverified, Say("an API server has restarted")))
	})

	It("while one address stands in front of several API servers", func(ctx context.Context) {
		Running()
		ban := Apply(ns, banOnDev)
		Eventually(DegradedOf(ban)).Should(BeExact())

		// Each API server holds such a Lease.
		lease := Create(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "apiserver-other", Labels: map[string]string{"apiserver.kubernetes.io/identity": "kube-apiserver"}},
			Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(3600))},
		})
		DeferCleanup(Kube.Client.Delete, context.Background(), lease)
		Eventually(ConditionOf(ban, v1alpha1.ConditionReady)).Should(And(HaveField("Status", metav1.ConditionTrue), Say("only 1 of 2 API servers")))
		clock.Step(intervals.Metrics)
		Eventually(DegradedOf(ban)).Should(And(beUnverified, Say("only 1 of 2 API servers")))

		By("the other server going, and leaving its Lease behind")
		lease.Spec.RenewTime = new(metav1.NewMicroTime(lease.Spec.RenewTime.AddDate(0, 0, -1)))
		Expect(Kube.Client.Update(ctx, lease)).To(Succeed())
		Eventually(DegradedOf(ban)).Should(BeExact())
	})
})
