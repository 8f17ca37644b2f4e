package e2e_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// requestCertificate makes the first write of a node that joins.
func requestCertificate(ctx context.Context, w *cluster.Writer) error {
	GinkgoHelper()
	_, key, err := ed25519.GenerateKey(rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	request := Must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key))
	return ErrorOf(w.CertificatesV1().CertificateSigningRequests().Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "node-csr-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}),
			SignerName: "example.com/nodes", Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{}))
}

// banAllCreates spares only the administrator that the specs set things up as.
const banAllCreates = `limit: 0, period: 1h, resourceRules: [{resources: ["*/*"], operations: [CREATE]}], excludeSubjects: [{kind: User, name: admin}]`

// explained returns what sluice explain says of a create in a namespace.
func explained(namespace, name string, groups ...string) string {
	GinkgoHelper()
	args := []string{"explain", "create", "configmaps", "-n", namespace, "--as", name}
	for _, group := range groups {
		args = append(args, "--as-group", group)
	}
	return Sluice(args...)
}

var _ = Describe("The cluster's own machinery", func() {
	// detection is how long Sluice may take to notice a product.
	const detection = 10 * time.Second
	type write = func(context.Context, *cluster.Writer) error

	Context("under a ban on all creates that fails closed", Ordered, ContinueOnFailure, func() {
		var replica *cluster.Replica
		BeforeAll(func() {
			Calico.Install()
			OpenShift.Install()
			DeferCleanup(func() { Kubectl("delete", "certificatesigningrequests", "--all") })
			replica = Running(FailClosed)
			Apply("", banAllCreates)
		})

		DescribeTable("makes its cluster-scoped writes, with Sluice up or frozen, as", func(ctx context.Context, write write, reason, name string, groups ...string) {
			w := User("", name, groups...)
			Expect(write(ctx, w)).To(Succeed())
			whileFrozen(replica, func() { Expect(write(ctx, w)).To(Succeed()) })
			Expect(explained(metav1.NamespaceDefault, name, groups...)).To(ContainSubstring(reason))
		},
			Entry("Calico's plugin", Calico.Record, "protected.infrastructure", CalicoPlugin),
			Entry("an OpenShift operator", OpenShift.Record, "protected.infrastructure", "system:serviceaccount:openshift-etcd-operator:etcd-operator"),
			Entry("a node that joins with a token", requestCertificate, "joining", "system:bootstrap:abcdef", "system:bootstrappers"),
			Entry("a node that joins on GKE", requestCertificate, "joining", "kubelet-bootstrap"),
			Entry("k3s's supervisor", Calico.Record, "control plane", "system:k3s-supervisor"),
			Entry("RKE2's controller", Calico.Record, "control plane", "system:rke2-controller"),
		)

		It("does not include the administrators of a distribution", func(ctx context.Context) {
			for _, name := range []string{"system:admin", "masterclient", "kubernetes-admin"} {
				Expect(Calico.Record(ctx, User("", name))).To(BeThrottled(), name)
			}
			whileFrozen(replica, func() { Expect(Calico.Record(ctx, User("", "system:admin"))).To(BeUnanswered()) })
		})
	})

	DescribeTable("is protected only while its product is installed", func(ctx context.Context, p Product, namespace string) {
		replica, elsewhere := Running(FailClosed), NewNamespace()
		itsAccount := "system:serviceaccount:" + EnsureNamespace(namespace) + ":agent"
		inside, outward := User(namespace, "dev"), User(elsewhere, itsAccount)
		Apply("", banAllCreates)
		expectLimited := func() {
			GinkgoHelper()
			Eventually(ctx, inside.Create).WithTimeout(detection).Should(BeThrottled())
			Expect(outward.Create(ctx)).To(BeThrottled())
			Expect(explained(namespace, "dev")).NotTo(ContainSubstring("protected.infrastructure"))
		}
		expectLimited()

		By("installing the product after Sluice")
		p.Install()
		Eventually(ctx, inside.Create).WithTimeout(detection).Should(Succeed())
		Expect(explained(namespace, "dev")).To(ContainSubstring("protected.infrastructure"))
		Expect(User(elsewhere, "dev").Create(ctx)).To(BeThrottled())
		Eventually(func() float64 {
			before := WebhookCalls()
			Expect(inside.Create(ctx)).To(Succeed())
			return WebhookCalls() - before
		}).WithTimeout(detection).Should(BeZero())
		whileFrozen(replica, func() {
			Expect(inside.Create(ctx)).To(Succeed())
			Expect(outward.Create(ctx)).To(Succeed())
		})

		By("removing it")
		p.Uninstall()
		expectLimited()
	},
		Entry("Calico", Calico, "calico-system"),
		Entry("Cilium", Cilium, "cilium"),
		Entry("OpenShift", OpenShift, "openshift-x"),
	)

	It("is added to by the extra lists, and named by protected.infrastructure", func(ctx context.Context) {
		Calico.Install()
		ns, extra, mesh := NewNamespace(), NewNamespace(), NewNamespace()
		replica := Running(FailClosed, "protected.extraUsers={backup-*}", "protected.extraGroups={rescue}",
			"protected.extraNamespaces={"+extra+"}", "protected.infrastructure={"+mesh+"}")
		Apply("", banAllCreates)
		Expect(User(ns, "dev").Create(ctx)).To(BeThrottled())
		Expect(User(ns, "system:serviceaccount:"+extra+":agent").Create(ctx)).To(BeThrottled(), "only infrastructure protects a namespace's accounts")
		Expect(User(ns, CalicoPlugin).Create(ctx)).To(BeThrottled(), "a given list replaces the detection")

		whileFrozen(replica, func() {
			for _, c := range []struct{ namespace, name, group, reason string }{
				{ns, "backup-1", "staff", "protected.extraUsers"},
				{ns, "dev", "rescue", "protected.extraGroups"},
				{extra, "dev", "staff", "protected.extraNamespaces"},
				{mesh, "dev", "staff", "protected.infrastructure"},
				{ns, "system:serviceaccount:" + mesh + ":agent", "staff", "protected.infrastructure"},
				{ns, "eks:addon-manager", "staff", "protected.users"},
				{ns, "dev", "system:nodes", "protected.groups"},
				{metav1.NamespaceSystem, "dev", "staff", "protected.namespaces"},
			} {
				Expect(User(c.namespace, c.name, c.group).Create(ctx)).To(Succeed(), c.reason)
				Expect(explained(c.namespace, c.name, c.group)).To(ContainSubstring(c.reason))
			}
		})
	})
})
