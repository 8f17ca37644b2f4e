package integration_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"sluice.dev/sluice/internal/testkit/testcert"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// certManagerCRDs lets the chart's Certificates and Issuers be stored. The spec
// does cert-manager's work.
const certManagerCRDs = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.cert-manager.io}
spec:
  group: cert-manager.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

var _ = Describe("Certificates", func() {
	const serviceName = "sluice.sluice-system.svc"
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	storedCA := func() []byte {
		s, _ := Kube.Core.CoreV1().Secrets(cluster.Namespace).Get(context.Background(), "sluice-ca", metav1.GetOptions{})
		return s.Data["ca.crt"]
	}
	served := func(replica *cluster.Replica, ca []byte) (*x509.Certificate, error) {
		roots, err := cert.NewPoolFromBytes(ca)
		if err != nil {
			return nil, err
		}
		connection, err := tls.Dial("tcp", replica.Webhook, &tls.Config{ServerName: serviceName, RootCAs: roots})
		if err != nil {
			return nil, err
		}
		return connection.ConnectionState().PeerCertificates[0], connection.Close()
	}

	It("come from one CA when replicas start together, and rotate under traffic with no error", Label("slow"), func() {
		Install(FailClosed, "replicaCount=3", "store.allowPerReplicaLimits=true")
		replicas := Start(3)
		for _, replica := range replicas {
			Expect(served(replica, storedCA())).Error().NotTo(HaveOccurred())
		}
		Apply(ns, "limit: 0, period: 1h")
		load := StartTraffic(User(ns, "dev"))

		caSecret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "sluice-ca"}}
		for _, wipe := range []func(){
			func() { Patch(caSecret, `{"data":null}`) },
			func() { Kubectl("delete", "secret", "sluice-ca", "-n", cluster.Namespace) },
		} {
			old := storedCA()
			wipe()
			Eventually(storedCA).ShouldNot(Or(BeEmpty(), Equal(old)))
			Eventually(func(g Gomega) {
				// A new connection checks the certificate that is served at that moment.
				published := Configuration().Webhooks[0].ClientConfig.CABundle
				for _, replica := range replicas {
					Expect(served(replica, published)).Error().NotTo(HaveOccurred())
				}
				for _, replica := range replicas {
					g.Expect(served(replica, storedCA())).Error().NotTo(HaveOccurred())
				}
			}).Should(Succeed())
			load.Await(20)
		}
		Expect(load.Admitted.Load()).To(BeZero())
	})

	It("heal when the caBundle is stripped", func(ctx context.Context) {
		Running()
		Apply(ns, "limit: 0, period: 1h")
		ca := string(storedCA())
		Expect(ca).NotTo(BeEmpty())
		Kubectl("patch", "validatingwebhookconfiguration", cluster.Release, "--type=json", "--patch",
			`[{"op":"remove","path":"/webhooks/0/clientConfig/caBundle"}]`)
		Eventually(func() string { return string(Configuration().Webhooks[0].ClientConfig.CABundle) }).Should(ContainSubstring(ca))
		Eventually(User(ns, "dev").Create).WithContext(ctx).Should(BeThrottled())
	})

	It("are cert-manager's mounted files if it is enabled, and are reloaded", func() {
		Running()
		for kind, plural := range map[string]string{"Certificate": "certificates", "Issuer": "issuers"} {
			Must(Kube.Run(fmt.Sprintf(certManagerCRDs, kind, plural), "kubectl", "apply", "-f", "-"))
			Kubectl("wait", "crd/"+plural+".cert-manager.io", "--for=condition=Established")
		}
		Install("certManager.enabled=true")
		Expect(Kubectl("get", "certificate", "sluice", "-n", cluster.Namespace, "-o", "jsonpath={.spec.secretName} {.spec.dnsNames[0]}")).
			To(Equal("sluice-tls " + serviceName))
		Expect(Configuration().Annotations).To(HaveKeyWithValue("cert-manager.io/inject-ca-from", "sluice-system/sluice"))

		ca := testcert.NewCA()
		first, renewed := ca.Issue(serviceName), ca.Issue(serviceName)
		CreateSecret("sluice-tls", map[string][]byte{"tls.crt": first.Cert, "tls.key": first.Key})
		for i := range 2 {
			Kubectl("patch", "validatingwebhookconfiguration", cluster.Release, "--type=json", "--patch", fmt.Sprintf(
				`[{"op":"add","path":"/webhooks/%d/clientConfig/caBundle","value":%q}]`, i, base64.StdEncoding.EncodeToString(ca.Cert)))
		}
		replica := Start(1)[0]
		Apply(ns, "limit: 1, period: 1h")
		Expect(Admitted(User(ns, "dev"), 2)).To(Equal(1))

		renewed.Write(filepath.Join(replica.Files, "etc/sluice/tls"))
		Eventually(served).WithArguments(replica, ca.Cert).Should(HaveField("Raw", Must(cert.ParseCertsPEM(renewed.Cert))[0].Raw))
		Expect(Configuration().Webhooks[0].ClientConfig.CABundle).To(Equal(ca.Cert))
	})
})
