package e2e_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// passesProtected is passes for a protected write, which comes through another webhook entry.
func passesProtected(err error) bool {
	GinkgoHelper()
	if err != nil {
		Expect(err).To(And(BeThrottled(), MatchError(ContainSubstring("protected.sluice.dev"))))
	}
	return err == nil
}

var _ = Describe("A policy with includeProtected", func() {
	It("limits a node's Events but not its status, and neither while Sluice is frozen under Fail", func(ctx context.Context) {
		replica, ns, name := Running(FailClosed), NewNamespace(), NewNode()
		// The period is an hour, so that nothing refills however slow the machine is.
		Edit(ApplySample("node-events.yaml"), `{"spec":{"limit":10,"period":"1h"}}`)
		Apply("", `limit: 0, period: 1h, includeProtected: true, subjects: [{kind: Group, name: "system:nodes"}], `+
			`resourceRules: [{resources: ["nodes/*"], operations: [UPDATE]}]`)
		kubelet := User(ns, "system:node:"+name, "system:nodes").CoreV1()
		events := func() int {
			return Together(100, func(int) int {
				if passesProtected(kubelet.RESTClient().Post().Namespace(ns).Resource("events").MaxRetries(0).Body(&corev1.Event{
					ObjectMeta: metav1.ObjectMeta{GenerateName: "event-"}, InvolvedObject: corev1.ObjectReference{Namespace: ns},
				}).Do(ctx).Error()) {
					return 1
				}
				return 0
			})
		}
		reportStatus := func() {
			for i := range 100 {
				Must(kubelet.Nodes().PatchStatus(ctx, name, fmt.Appendf(nil, `{"status":{"nodeInfo":{"bootID":"%d"}}}`, i)))
			}
		}

		Expect(events()).To(Equal(10))
		reportStatus()
		Expect(ErrorOf(kubelet.Nodes().Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{}))).
			To(BeThrottled(), "only the status is spared")
		whileFrozen(replica, func() {
			Expect(events()).To(Equal(100))
			reportStatus()
		})
	})

	DescribeTable("has a webhook entry only while it exists, which an upgrade keeps and an uninstall removes", func(ctx context.Context, helm string) {
		testproc.Require(helm)
		installWithHelm(helm)
		Start(1)
		defer KillReplicas() // Once uninstalled, it may no longer see that the policies are deleted.
		ns, chartEntries := NewNamespace(), []string{"limit.sluice.dev", "probe.sluice.dev", "question.sluice.dev"}
		Apply(ns, "limit: 10, period: 1h")
		Expect(WebhookEntries()).To(Equal(chartEntries))

		ban := `limit: 0, period: 1h, includeProtected: true, resourceRules: [{resources: [configmaps]}], subjects: [{kind: Group, name: "system:nodes"}]`
		policy, kubelet := Apply("", ban), User(ns, "system:node:a", "system:nodes")
		Expect(WebhookEntries()).To(ConsistOf(append(chartEntries, "protected.sluice.dev")))

		By("upgrading and rolling back")
		Must(Kube.Run("", helm, append([]string{"upgrade"}, Kube.ChartArgs("webhook.timeoutSeconds=5", FailClosed)...)...))
		Expect(Configuration().Webhooks).To(ContainElements(
			And(HaveField("Name", "limit.sluice.dev"), HaveField("TimeoutSeconds", HaveValue(BeEquivalentTo(5)))),
			And(HaveField("Name", "protected.sluice.dev"), HaveField("TimeoutSeconds", HaveValue(BeEquivalentTo(1))),
				HaveField("FailurePolicy", HaveValue(BeEquivalentTo("Ignore"))))))
		Expect(passesProtected(kubelet.Create(ctx))).To(BeFalse())
		Must(Kube.Run("", helm, "rollback", cluster.Release, "--namespace", cluster.Namespace))
		Expect(passesProtected(kubelet.Create(ctx))).To(BeFalse())

		By("deleting the policy")
		Remove(policy)
		Eventually(WebhookEntries).Should(Equal(chartEntries))

		By("uninstalling with the entry in place")
		Apply("", ban)
		Expect(WebhookEntries()).To(ContainElement("protected.sluice.dev"))
		HelmUninstall(helm)
		Expect(Kubectl("get", "validatingwebhookconfigurations", "-o", "name")).To(BeEmpty())
		Eventually(ctx, kubelet.Create).Should(Succeed())
	}, Entry("under Helm 3", "helm3"), Entry("under Helm 4", "helm"))
})
