package integration_test

import (
	"context"
	"fmt"
	"regexp"
	"runtime"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The probe", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	beReady := HaveField("Status", metav1.ConditionTrue)
	beUnreachable := And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", v1alpha1.ReasonWebhookUnreachable))

	It("is no rejection in the API server's metrics", func() {
		const calls, rejections = "apiserver_admission_webhook_request_total", "apiserver_admission_webhook_rejection_count"
		Running()
		Apply(ns, "limit: 0, period: 1h")
		called, rejected := APIServerMetric(calls, "probe.sluice.dev"), APIServerMetric(rejections, "probe.sluice.dev")
		Apply(NewNamespace(), "limit: 0, period: 1h")
		Expect(APIServerMetric(calls, "probe.sluice.dev")).To(BeNumerically(">", called))
		Expect(APIServerMetric(rejections, "probe.sluice.dev")).To(Equal(rejected))
	})

	It("does not vouch for a limiting entry whose port alone was changed", func() {
		Running()
		ready := ConditionOf(Apply(ns, "limit: 0, period: 1h"), v1alpha1.ConditionReady)
		setPort := func(port int) {
			Kubectl("patch", "validatingwebhookconfiguration", cluster.Release, "--type=json", "--patch",
				fmt.Sprintf(`[{"op":"replace","path":"/webhooks/0/clientConfig/service/port","value":%d}]`, port))
		}
		setPort(testproc.FreePort())
		DeferCleanup(setPort, Kube.Service.Port)
		Eventually(ready).Should(And(beUnreachable, Say("port")))

		setPort(Kube.Service.Port)
		Eventually(ready).Should(beReady)
		Expect(Admitted(User(ns, "dev"), 1)).To(BeZero())
	})

	It("goes through every API server, names one that cannot call Sluice, and says when one does not answer", Label("slow"), func(ctx context.Context) {
		if runtime.GOOS != "linux" {
			Skip("listening on " + cluster.SecondAPIServer + " needs Linux")
		}
		Running()
		ready := ConditionOf(Apply(ns, "limit: 0, period: 1h"), v1alpha1.ConditionReady)

		By("adding an API server whose calls to webhooks go to a closed port")
		second, config, err := Kube.StartSecondAPIServer(ctx, "HTTPS_PROXY=http://"+testproc.Address(testproc.FreePort()), "NO_PROXY=", "no_proxy=")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(second.Kill)
		Expect(Kube.ListAPIServers(ctx, cluster.FirstAPIServer, cluster.SecondAPIServer)).To(Succeed())
		DeferCleanup(Kube.ListAPIServers, context.Background(), cluster.FirstAPIServer)
		Expect(Admitted(Must(cluster.NewWriter(config, ns)), 50)).To(Equal(50))
		Expect(Admitted(User(ns, "dev"), 5)).To(BeZero())
		Eventually(ready).Should(And(beUnreachable, Say(regexp.QuoteMeta(cluster.SecondAPIServer))))

		By("killing it, while it stays listed")
		second.Kill()
		Eventually(ready).Should(And(beReady, Say("1 of 2 API servers")))
	})
})
