package integration_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

const widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

var _ = Describe("Sluice is never silently off", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("counts the very first write after Ready, and after each edit", func(ctx context.Context) {
		Running()
		for range 10 {
			ns := NewNamespace()
			w := User(ns, "dev")
			policy := Apply(ns, "limit: 0, period: 1h, resourceRules: [{resources: [secrets]}]")
			first := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "first"}}
			Expect(ErrorOf(w.CoreV1().Secrets(ns).Create(ctx, first, metav1.CreateOptions{}))).To(BeThrottled())
			Edit(policy, `{"spec":{"resourceRules":[{"resources":["configmaps"]}]}}`)
			Expect(w.Create(ctx)).To(BeThrottled())
			Remove(policy)
		}
		Eventually(Configuration).Should(HaveField("Webhooks", ContainElement(And(HaveField("Name", "limit.sluice.dev"), HaveField("Rules", BeEmpty())))))
	})

	const unknown, never = v1alpha1.ReasonUnknownResource, v1alpha1.ReasonNeverMatches

	Context("with one replica for all cases,", Ordered, ContinueOnFailure, func() {
		BeforeAll(func() { Running() })

		DescribeTable("says why a policy does nothing", func(spec, reason, remedy string) {
			Expect(AwaitCondition(Submit(ns, "limit: 1, period: 1h, "+spec), "Ready", reason)).To(ContainSubstring(remedy))
		},
			Entry("a slip", "resourceRules: [{resources: [podz]}]", unknown, `Did you mean "pods"`),
			Entry("a kind", "resourceRules: [{resources: [Pod]}]", unknown, `Did you mean "pods"`),
			Entry("the wrong group", `resourceRules: [{apiGroups: [""], resources: [deployments]}]`, unknown, `"deployments" in "apps"`),
			Entry("a slip in a group", `resourceRules: [{apiGroups: [bacth], resources: ["*"]}]`, unknown, `Did you mean "batch"`),
			Entry("no writer left", "subjects: [{kind: User, name: dev-1}], excludeSubjects: [{kind: User, name: 'dev-*'}]", never, "leaves nobody"),
			Entry("labels that are never there", "objectSelector: {matchLabels: {a: b}}, resourceRules: [{resources: [pods/exec], operations: [CONNECT]}]",
				never, "carries no labels"),
			Entry("in part, by a group", `resourceRules: [{apiGroups: [apps, bacth], resources: ["*"]}]`, v1alpha1.ReasonActive, `no API group "bacth"`),
			Entry("in part, by an exclusion", "excludeResourceRules: [{resources: [secret]}]", v1alpha1.ReasonActive, `Did you mean "secrets"`),
			Entry("protected writers", "subjects: [{kind: Group, name: 'system:nodes'}, {kind: User, name: 'eks:a'}]", never, "Every subject is protected"),
			Entry("an operation that is not there", "resourceRules: [{resources: [pods/exec], operations: [CREATE]}]", never, "[CONNECT]"),
			Entry("a cluster-scoped resource", "resourceRules: [{resources: [nodes]}]", never, "write a ClusterRateLimitPolicy"),
			Entry("Lease renewals", "resourceRules: [{resources: [leases], operations: [UPDATE]}]", never, "never limited"),
			Entry("an exclusion of all", "resourceRules: [{resources: [secrets]}], excludeResourceRules: [{resources: ['*']}]", never, "excludes all"),
		)
	})

	It("says when another manager's selector leaves out a policy's namespace", func() {
		Running()
		policy := Apply(ns, "limit: 0, period: 1h")
		selectNamespaces := func(selector string) {
			Kubectl("patch", "validatingwebhookconfiguration", cluster.Release, "--type=json", "--patch",
				`[{"op":"add","path":"/webhooks/0/namespaceSelector","value":`+selector+`}]`)
		}
		selectNamespaces(`{"matchLabels":{"limited":"true"}}`)
		DeferCleanup(selectNamespaces, "{}")
		Expect(AwaitCondition(policy, "Ready", v1alpha1.ReasonWebhookUnreachable)).To(ContainSubstring("leaves out namespace " + ns))
		Kubectl("label", "namespace", ns, "limited=true")
		AwaitCondition(policy, "Ready", v1alpha1.ReasonActive)
		Expect(Admitted(User(ns, "dev"), 1)).To(BeZero())
	})

	It("covers a CRD that is installed after its policy", func() {
		Running()
		policy := Submit(ns, "limit: 0, period: 1h, resourceRules: [{apiGroups: [example.com], resources: [widgets]}]")
		AwaitCondition(policy, "Ready", unknown)
		Must(Kube.Run(widgets, "kubectl", "apply", "-f", "-"))
		Kubectl("wait", "crd/widgets.example.com", "--for=condition=Established")
		Expect(Kube.Run("", "kubectl", "create", "-n", ns, "-f",
			TempFile("apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}"))).Error().To(MatchError(ContainSubstring("is over 0")))
		AwaitCondition(policy, "Ready", v1alpha1.ReasonActive)
	})

	It("says that the configuration is gone, never makes it again, and resumes when the chart is applied again", func() {
		Running()
		policy := Apply(ns, "limit: 0, period: 1h")
		Kubectl("delete", "validatingwebhookconfiguration", cluster.Release)
		Expect(AwaitCondition(policy, "Ready", v1alpha1.ReasonWebhookMissing)).To(ContainSubstring("helm upgrade"))
		Expect(Admitted(User(ns, "dev"), 1)).To(Equal(1))

		Reapply()
		AwaitCondition(policy, "Ready", v1alpha1.ReasonActive)
		Expect(Admitted(User(ns, "dev"), 1)).To(BeZero())
	})

	It("keeps a replica unready while it cannot load its policies", func() {
		Install()
		Kubectl("delete", "clusterrolebinding", cluster.Release)
		replica := StartUnready(cluster.ReplicaOptions{})
		Eventually(replica.Log).Should(MatchRegexp(`Waiting for CRDs and rights.*"list ratelimitpolicies\.sluice\.dev"`))
		Expect(replica.Ready()).To(MatchError(ContainSubstring("500")))

		Reapply()
		Eventually(replica.Ready).Should(Succeed())
	})

})
