package chart_test

import (
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/testkit/testproc"
)

func TestChart(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Chart")
}

var _ = BeforeEach(func() { testproc.Require("helm") })

const chart = "../../charts/sluice"

// template returns what Helm prints for these arguments, and whether it succeeded.
func template(arguments string) (string, error) { return templateOf(chart, arguments) }

func templateOf(dir, arguments string) (string, error) {
	args := strings.Fields("template sluice " + dir + " --namespace sluice-system --kube-version 1.30.0 " + arguments)
	output, err := exec.Command("helm", args...).CombinedOutput()
	return string(output), err
}

func render(arguments string) string {
	GinkgoHelper()
	output, err := template(arguments)
	Expect(err).NotTo(HaveOccurred(), output)
	return output
}

func rendered[T any](file, arguments string) (object T) {
	GinkgoHelper()
	Expect(yaml.Unmarshal([]byte(render("--show-only templates/"+file+" "+arguments)), &object)).To(Succeed())
	return object
}

var _ = Describe("The chart", func() {
	const everything = "--set replicaCount=3,store.url=valkey://v,certManager.enabled=true,networkPolicy.enabled=true," +
		"serviceMonitor.enabled=true,prometheusRule.enabled=true,grafanaDashboard.enabled=true,commonLabels.a=b,podLabels.c=d"

	DescribeTable("renders the same bytes twice", func(arguments string) {
		Expect(render(arguments)).To(Equal(render(arguments)))
	}, Entry("by default", ""), Entry("with every option", everything), Entry("with Valkey", "--set valkey.enabled=true"))

	DescribeTable("refuses, with the reason,", func(arguments, reason string) {
		output, err := template(arguments)
		Expect(err).To(HaveOccurred())
		Expect(output).To(ContainSubstring(reason))
	},
		func(arguments, _ string) string { return arguments },
		Entry(nil, "--set defaultsRevision=null", "--reset-then-reuse-values"),
		Entry(nil, "--set defaultsRevision=2,valkey=null", "--reset-then-reuse-values"),
		Entry(nil, "--set logLevel=6", "logLevel"),
		Entry(nil, "--set hostNetwork=true,webhook.port=10250", "is the kubelet's"),
		Entry(nil, "--set hostNetwork=true,metrics.port=10250", "is the kubelet's"),
		Entry(nil, "--set health.port=8080", "must differ"),
		Entry(nil, "--set replicaCount=2", "each replica would admit the full limit"),
		Entry(nil, "--set store.url=valkey://:word@v", "holds a password"),
		Entry(nil, "--set store.url=valkey://v?addr=w&password=word", "only the parameters"),
		Entry(nil, "--set store.url=v:6379", "malformed"),
		Entry(nil, "--set store.url=valkey://v,store.caSecret=ca", "store.caSecret needs a store.url with TLS"),
		Entry(nil, "--set store.url=valkey://v,store.clientCertSecret=client", "store.clientCertSecret needs a store.url with TLS"),
		Entry(nil, "--set valkey.enabled=true,store.url=valkey://v", "store.url is for a store of your own"),
		Entry(nil, "--set valkey.enabled=true,store.existingSecret=mine", "store.existingSecret is for a store of your own"),
		Entry(nil, "--set valkey.enabled=true,dnsPolicy=Default", "needs the cluster's DNS"),
		Entry(nil, "--set valkey.enabled=true,hostNetwork=true,dnsPolicy=ClusterFirst", "needs the cluster's DNS"),
		Entry(nil, "--set valkey.enabled=true,hostNetwork=true,networkPolicy.enabled=true", "networkPolicy.valkeyFrom"),
		Entry(nil, "--set valkey.enabled=true,valkey.image.tag=", "needs a tag or a digest"),
		Entry(nil, "--set valkey.persistence.class=fast", "class"),
		Entry(nil, "--set checkpoint.enable=false", "enable"),
		Entry(nil, "--set replicas=2", "replicas"),
		Entry(nil, "--set webhook.failurePolicy=fail", "failurePolicy"),
		Entry(nil, "--kube-version 1.29.0", "kubeVersion"),
	)

	It("moves every port, and the pod onto the host's network", func() {
		pod := rendered[appsv1.Deployment]("deployment.yaml", "--set hostNetwork=true,webhook.port=10260,metrics.port=10261,health.port=10262").Spec.Template.Spec
		Expect(pod).To(And(HaveField("HostNetwork", true), HaveField("DNSPolicy", BeEquivalentTo("ClusterFirstWithHostNet"))))
		Expect(pod.Containers[0].Args).To(ContainElements(
			"--webhook-bind-address=:10260", "--metrics-bind-address=:10261", "--health-probe-bind-address=:10262"))
		Expect(pod.Containers[0].Ports).To(ConsistOf(
			corev1.ContainerPort{Name: "webhook", ContainerPort: 10260},
			corev1.ContainerPort{Name: "metrics", ContainerPort: 10261},
			corev1.ContainerPort{Name: "health", ContainerPort: 10262}))
	})

	It("tells Sluice the times that its delays must fit in, its log level and its pod's name", func() {
		pod := deployment("--set webhook.timeoutSeconds=7,terminationGracePeriodSeconds=90,logLevel=2,extraArgs={--max-delay=6s}").Template.Spec
		Expect(pod.TerminationGracePeriodSeconds).To(HaveValue(BeEquivalentTo(90)))
		args := pod.Containers[0].Args
		Expect(args).To(ContainElements("--webhook-timeout=7s", "--termination-grace-period=90s", "--log-level=2"))
		Expect(args[len(args)-1]).To(Equal("--max-delay=6s"))
		Expect(pod.Containers[0].Env).To(ContainElement(And(HaveField("Name", "POD_NAME"), HaveField("ValueFrom.FieldRef.FieldPath", "metadata.name"))))
	})

	It("takes the kubelet's port for a pod with a network of its own", func() {
		Expect(render("--set webhook.port=10250")).To(ContainSubstring("containerPort: 10250"))
	})

	It("guards and spreads several replicas, and not one", func() {
		Expect(render(everything)).To(And(ContainSubstring("kind: PodDisruptionBudget"), ContainSubstring("topology.kubernetes.io/zone")))
		Expect(render("")).NotTo(Or(ContainSubstring("kind: PodDisruptionBudget"), ContainSubstring("topologyKey")))
	})

	It("admits only the given peers to the webhook", func() {
		policy := rendered[networkingv1.NetworkPolicy]("networkpolicy.yaml",
			"--set networkPolicy.enabled=true,networkPolicy.webhookFrom[0].ipBlock.cidr=192.0.2.0/28")
		Expect(policy.Spec.Ingress[0].Ports[0].Port.String()).To(Equal("webhook"))
		Expect(policy.Spec.Ingress[0].From).To(HaveExactElements(HaveField("IPBlock.CIDR", "192.0.2.0/28")))
	})
})
