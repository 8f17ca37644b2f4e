// Package harness has the steps that specs take against a real API server. The
// integration, end-to-end and upgrade suites import it with a dot. A step fails the
// current spec instead of returning an error.
//
// Kube has no lock. Only the goroutine of the running spec may change it, so only
// that goroutine may install Sluice, or start and kill replicas.
package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/testcert"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
)

// Kube is the cluster of this Ginkgo process, which runs one spec at a time.
var Kube struct {
	*cluster.Cluster

	// ClientCA has signed the certificate that the API server shows to webhooks.
	ClientCA *testcert.Pair

	// Values go before those that a spec gives to Install or Reapply.
	Values []string

	// Replicas are those that were started since the last KillReplicas.
	Replicas []*cluster.Replica
}

// RunSuite runs the specs of a package.
func RunSuite(t *testing.T, name string) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, name)
}

const admissionConfiguration = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ValidatingAdmissionWebhook
    configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: WebhookAdmissionConfiguration, kubeConfigFile: %q}
`

// StartCluster fills in Kube. Call it in BeforeSuite.
func StartCluster() {
	GinkgoHelper()
	testproc.Require("kube-apiserver", "etcd", "kubectl", "helm")
	Kube.Values = []string{NoDrain}
	Kube.ClientCA = testcert.NewCA()
	certFile, keyFile := Kube.ClientCA.Issue("kube-apiserver").Write(GinkgoT().TempDir())
	credentials := TempFile(fmt.Sprintf(
		`{apiVersion: v1, kind: Config, users: [{name: "*", user: {client-certificate: %q, client-key: %q}}]}`, certFile, keyFile))

	Kube.Cluster = Must(cluster.Start(map[string]string{
		"admission-control-config-file": TempFile(fmt.Sprintf(admissionConfiguration, credentials)),
		"etcd-count-metric-poll-period": "10s",
	}))
	DeferCleanup(Kube.Stop)
}

// ShowLogsOnFailure prints the end of each replica's log if the spec has failed. Call it in JustAfterEach.
func ShowLogsOnFailure() {
	if CurrentSpecReport().Failed() {
		for _, replica := range Kube.Replicas {
			log := replica.Log()
			GinkgoWriter.Printf("The log of %s ends:\n%s\n", replica.Name, log[max(0, len(log)-4000):])
		}
	}
}

// Must returns a value that came with no error.
func Must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// ErrorOf is for client-go, which returns an object beside an error.
func ErrorOf[T any](_ T, err error) error { return err }

// Kubectl runs kubectl as the administrator, and returns its output.
func Kubectl(args ...string) string {
	GinkgoHelper()
	return Must(Kube.Run("", "kubectl", args...))
}

// Sluice runs the real binary as the administrator, and returns its output.
func Sluice(args ...string) string {
	GinkgoHelper()
	return Must(Kube.Run("", Kube.Binary, args...))
}

// TempFile returns the path of a file that lasts for the spec.
func TempFile(text string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "file")
	Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}
