package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/test/internal/cluster"
)

// Configuration returns Sluice's webhook configuration.
func Configuration() *admissionv1.ValidatingWebhookConfiguration {
	GinkgoHelper()
	return Must(Kube.Core.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(context.Background(), cluster.Release, metav1.GetOptions{}))
}

// WebhookEntries returns the names of the entries in that configuration.
func WebhookEntries() (names []string) {
	GinkgoHelper()
	for _, entry := range Configuration().Webhooks {
		names = append(names, entry.Name)
	}
	return names
}

// CheckpointName is the name of the Secret in which a lone replica saves its counts.
const CheckpointName = cluster.Release + "-checkpoint"

// CheckpointSecret reads that Secret.
func CheckpointSecret() (*corev1.Secret, error) {
	return Kube.Core.CoreV1().Secrets(cluster.Namespace).Get(context.Background(), CheckpointName, metav1.GetOptions{})
}

// EventsIn returns the Events of a namespace.
func EventsIn(namespace string) []corev1.Event {
	GinkgoHelper()
	return Must(Kube.Core.CoreV1().Events(namespace).List(context.Background(), metav1.ListOptions{})).Items
}

// EventsOn returns the messages of a cluster policy's Events that have a reason.
func EventsOn(policy client.Object, reason string) (messages []string) {
	GinkgoHelper()
	for _, event := range EventsIn(metav1.NamespaceDefault) {
		if event.InvolvedObject.UID == policy.GetUID() && event.Reason == reason {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

// AuditEvents returns the completed writes in the audit log that mention some text.
func AuditEvents(text string) (events []auditv1.Event) {
	GinkgoHelper()
	for line := range bytes.Lines(Must(os.ReadFile(Kube.AuditLog))) {
		if bytes.HasSuffix(line, []byte("\n")) && bytes.Contains(line, []byte(text)) && bytes.Contains(line, []byte(`"ResponseComplete"`)) {
			var event auditv1.Event
			Expect(json.Unmarshal(line, &event)).To(Succeed())
			events = append(events, event)
		}
	}
	return events
}

// APIServerMetric is Replica.Metric for the API server.
func APIServerMetric(name string, labelValues ...string) float64 {
	GinkgoHelper()
	scrape := Must(Kube.Core.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(context.Background()))
	return Must(cluster.SumOf(string(scrape), name, labelValues...))
}

// WebhookCalls returns how many writes the API server has sent to Sluice.
func WebhookCalls() float64 {
	GinkgoHelper()
	return APIServerMetric("apiserver_admission_webhook_request_total", "limit.sluice.dev")
}

// ExpectPrompt reports the longest of some waits, and requires it to be under a bound.
func ExpectPrompt(waits []time.Duration, bound time.Duration) {
	GinkgoHelper()
	AddReportEntry(fmt.Sprintf("the longest of %d waits was %v", len(waits), slices.Max(waits).Round(10*time.Millisecond)))
	Expect(slices.Max(waits)).To(BeNumerically("<", bound))
}
