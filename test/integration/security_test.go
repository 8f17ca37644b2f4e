package integration_test

import (
	"context"
	"crypto/tls"
	"path"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/testkit/testcert"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("Who can do what", func() {
	var (
		ns      string
		replica *cluster.Replica
	)
	BeforeEach(func() { replica, ns = Running(), NewNamespace() })
	can := func(who string, args ...string) bool {
		answer, _ := Kube.Run("", "kubectl", append([]string{"auth", "can-i", "--as", who}, args...)...)
		Expect(answer).To(MatchRegexp("^(yes|no)"))
		return strings.HasPrefix(answer, "yes")
	}

	It("a caller without the secret path spends nothing, and Sluice shows it nowhere", func() {
		policy, caller := Apply(ns, "limit: 1, period: 1h"), CallerOf(replica)
		token := path.Base(caller.Path)
		for _, guess := range []string{"/", "/validate", "/limit/", "/limit/" + token[1:], "/probe/x/y"} {
			caller.Path = guess
			Expect(caller.Post(cluster.Review(ns, "victim", ""))).Error().To(MatchError(HavePrefix("404")))
		}
		Expect(Admitted(User(ns, "victim"), 2)).To(Equal(1))
		Expect(replica.Metric("sluice_webhook_reachable")).To(BeEquivalentTo(1))

		By("an outage, in which the API server quotes the URL")
		Kube.Service.SetEndpoints()
		Kube.Service.Disconnect()
		message := AwaitCondition(policy, "Ready", v1alpha1.ReasonWebhookUnreachable)
		Expect(message).To(And(ContainSubstring("firewall"), ContainSubstring("/probe/...")))
		Expect(replica.Metric("sluice_webhook_reachable")).To(BeZero())
		Expect(message + replica.Log() + Must(replica.Scrape())).NotTo(ContainSubstring(token))

		Kube.Service.SetEndpoints(replica)
		AwaitCondition(policy, "Ready", v1alpha1.ReasonActive)
	})

	It("with clientAuth, only the API server's certificate gets an answer", func() {
		CreateSecret("client-ca", map[string][]byte{"ca.crt": Kube.ClientCA.Cert})
		replica = Running("webhook.clientAuth.caSecret=client-ca", "webhook.clientAuth.commonName=kube-apiserver", "networkPolicy.enabled=true")
		Apply(ns, "limit: 1, period: 1h")
		for _, pair := range []*testcert.Pair{nil, Kube.ClientCA.Issue("tenant"), testcert.NewCA().Issue("kube-apiserver")} {
			caller := CallerOf(replica)
			if pair != nil {
				caller.TLS.Certificates = []tls.Certificate{Must(tls.X509KeyPair(pair.Cert, pair.Key))}
			}
			Expect(caller.Post(cluster.Review(ns, "victim", ""))).Error().To(HaveOccurred())
		}
		Expect(Admitted(User(ns, "victim"), 2)).To(Equal(1))
	})

	DescribeTable("a role reads policies", func(role string, changes bool) {
		testproc.Require("kube-controller-manager") // which aggregates the roles
		Kubectl("create", "rolebinding", "tenant", "-n", ns, "--clusterrole", role, "--user", "tenant")
		Eventually(can).WithArguments("tenant", "list", "slp", "-n", ns).Should(BeTrue())
		for _, verb := range []string{"create", "patch", "delete"} {
			Expect(can("tenant", verb, "slp", "-n", ns)).To(Equal(changes), verb)
		}
	},
		Entry("and view cannot change them", "view", false),
		Entry("and edit cannot change them", "edit", false),
		Entry("and admin cannot change them", "admin", false),
		Entry("and the editor can change them", "sluice-policy-editor", true),
	)

	It("Sluice itself reaches one Secret and one webhook configuration, and changes no policy", func() {
		const sluice = "system:serviceaccount:sluice-system:sluice"
		Expect(can(sluice, "get", "secret/sluice-ca", "-n", cluster.Namespace)).To(BeTrue())
		for _, denied := range []string{
			"get secret/other -n sluice-system", "list secrets -n sluice-system", "create secrets -n sluice-system",
			"create validatingwebhookconfigurations", "patch validatingwebhookconfigurations/other", "update cslp",
		} {
			Expect(can(sluice, strings.Fields(denied)...)).To(BeFalse(), denied)
		}
	})

	It("the pod meets the restricted Pod Security level", func(ctx context.Context) {
		Kubectl("label", "namespace", ns, "pod-security.kubernetes.io/enforce=restricted")
		var deployment appsv1.Deployment
		Expect(Kube.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Release}, &deployment)).To(Succeed())
		try := func(spec corev1.PodSpec) error {
			return Kube.Client.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "p"}, Spec: spec}, client.DryRunAll)
		}
		Eventually(try).WithArguments(PodSpec()).Should(MatchError(ContainSubstring("violates PodSecurity")))
		Expect(try(deployment.Spec.Template.Spec)).To(Succeed())
	})
})
