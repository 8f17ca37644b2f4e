package e2e_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("An installation", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })
	webhookConfigurations := func() string { return Kubectl("get", "validatingwebhookconfigurations", "-o", "name") }

	DescribeTable("enforces through upgrade and rollback, and uninstalls cleanly", func(ctx context.Context, helm string) {
		testproc.Require(helm)
		Kubectl("delete", "--ignore-not-found", "-f", "config/crd")
		installWithHelm(helm)
		replica := Start(1)[0]
		defer KillReplicas() // Once uninstalled, it may no longer see that the policy is deleted.
		policy := Apply(ns, "limit: 0, period: 1h")
		load := StartTraffic(User(ns, "dev"))

		By("upgrading to a chart with a newer CRD")
		chart := GinkgoT().TempDir()
		Expect(os.CopyFS(chart, os.DirFS(filepath.Join(Kube.Root, "charts/sluice")))).To(Succeed())
		crd := filepath.Join(chart, "files/crds/sluice.dev_ratelimitpolicies.yaml")
		Expect(os.WriteFile(crd, bytes.Replace(Must(os.ReadFile(crd)), []byte("- slp"), []byte("- newer"), 1), 0o600)).To(Succeed())
		shortName := func() string {
			return Kubectl("get", "crd", "ratelimitpolicies.sluice.dev", "-o", "jsonpath={.spec.names.shortNames[0]}")
		}
		args := Kube.ChartArgs("webhook.timeoutSeconds=5")
		args[1] = chart
		Must(Kube.Run("", helm, append([]string{"upgrade"}, args...)...))
		Expect(shortName()).To(Equal("newer"))
		Expect(Configuration().Webhooks[0].TimeoutSeconds).To(HaveValue(BeEquivalentTo(5)))
		load.Await(50)

		By("rolling back")
		Must(Kube.Run("", helm, "rollback", cluster.Release, "--namespace", cluster.Namespace))
		Expect(shortName()).To(Equal("slp"))
		Expect(Configuration().Webhooks[0].TimeoutSeconds).To(HaveValue(BeEquivalentTo(3)))
		load.Await(50)
		load.Stop()
		Expect(Stored(ns)).To(BeZero())

		By("uninstalling while the process runs on")
		HelmUninstall(helm)
		Eventually(replica.Log).Should(ContainSubstring("WebhookMissing"))
		Expect(webhookConfigurations()).To(BeEmpty())
		Expect(Kube.Client.Get(ctx, client.ObjectKeyFromObject(policy), policy)).To(Succeed())
		Expect(Admitted(User(ns, "dev"), 1)).To(Equal(1))
	}, Entry("under Helm 3", "helm3"), Entry("under Helm 4", "helm"))

	It("is uninstalled by Helm 3 while it is dead, fails closed and limits every delete", func(ctx context.Context) {
		testproc.Require("helm3")
		installWithHelm("helm3", FailClosed)
		DeferCleanup(func() { Kubectl("delete", "validatingwebhookconfiguration", cluster.Release, "--ignore-not-found") })
		Start(1)
		Apply("", `limit: 100, period: 1h, resourceRules: [{resources: ["*/*"], operations: [DELETE]}]`)
		kept := Create(ConfigMap(ns, "kept"))
		KillReplicas()
		Expect(Kube.Client.Delete(ctx, kept)).To(BeUnanswered())

		HelmUninstall("helm3")
		Expect(Kubectl("get", "validatingwebhookconfigurations,clusterroles,clusterrolebindings", "-o", "name")).NotTo(ContainSubstring(cluster.Release))
		Eventually(func() error { return Kube.Client.Delete(ctx, kept) }).Should(Succeed())
	})

	It("is upgraded by Helm 4, with no write loop, after a platform has added to each entry's selector", func() {
		installWithHelm("helm")
		Start(1)
		policy := Apply(ns, "limit: 0, period: 1h")
		for i := range Configuration().Webhooks {
			Kubectl("patch", "validatingwebhookconfiguration", cluster.Release, "--type=json", "--field-manager=admissionsenforcer", "--patch",
				`[{"op":"add","path":"/webhooks/`+strconv.Itoa(i)+`/namespaceSelector/matchExpressions","value":[{"key":"control-plane","operator":"DoesNotExist"}]}]`)
		}

		Expect(Kube.Install("helm", "webhook.timeoutSeconds=5")).To(Succeed())
		upgraded := Configuration()
		Expect(upgraded.Webhooks).To(HaveEach(And(
			HaveField("TimeoutSeconds", HaveValue(BeEquivalentTo(5))), HaveField("NamespaceSelector.MatchExpressions", HaveLen(1)))))
		// Sluice checks the configuration at each change, and every 5s.
		Consistently(Configuration).WithTimeout(6 * time.Second).WithPolling(time.Second).Should(HaveField("ResourceVersion", upgraded.ResourceVersion))
		AwaitReady(policy)
		Expect(Admitted(User(ns, "dev"), 1)).To(BeZero())
	})

	DescribeTable("keeps enforcing when a render is applied over it", func(flags ...string) {
		installWithHelm("helm")
		Start(1)
		Apply(ns, "limit: 0, period: 1h")
		before, load := Configuration().Webhooks, StartTraffic(User(ns, "dev"))
		render := Must(Kube.Run("", "helm", append([]string{"template"}, Kube.ChartArgs()...)...))
		for range 2 {
			Must(Kube.Run(render, "kubectl", append([]string{"apply", "-f", "-"}, flags...)...))
			Expect(Configuration().Webhooks).To(Equal(before))
			load.Await(20)
		}
		Expect(Stored(ns)).To(BeZero())
	}, Entry("on the client's side"), Entry("on the server's side", "--server-side", "--force-conflicts"))

	It("works from config/ with kustomize", func() {
		Kubectl("delete", "--ignore-not-found", "-f", "config/crd")
		Kubectl("apply", "-k", "config")
		DeferCleanup(func() {
			KillReplicas()
			Kubectl("delete", "-f", "config/sluice.yaml", "-f", "config/rbac.yaml", "-f", "config/crd")
		})
		Expect(Kube.RouteService()).To(Succeed())
		for i := range Configuration().Webhooks {
			Kubectl("patch", "validatingwebhookconfiguration", cluster.Release, "--type=json", "--patch",
				`[{"op":"add","path":"/webhooks/`+strconv.Itoa(i)+`/clientConfig/service/port","value":`+strconv.Itoa(Kube.Service.Port)+`}]`)
		}
		Kubectl("wait", "-f", "config/crd", "--for=condition=Established")
		Start(1)
		Apply(ns, "limit: 2, period: 1h")
		Expect(Admitted(User(ns, "dev"), 5)).To(Equal(2))
	})

})
