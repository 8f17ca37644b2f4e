package integration_test

import (
	"context"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/testkit/policytest"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The API server", Ordered, ContinueOnFailure, func() {
	BeforeAll(func() { Install() })

	DescribeTable("refuses, naming the cause,", func(ctx context.Context, manifest, cause string) {
		var policy unstructured.Unstructured
		Expect(yaml.Unmarshal([]byte(manifest), &policy)).To(Succeed())
		policy.SetNamespace(metav1.NamespaceDefault)
		Expect(Kube.Client.Create(ctx, &policy, client.FieldValidation("Strict"))).To(MatchError(ContainSubstring(cause)))
	}, policytest.Invalid(), policytest.InvalidGuards())
})

var _ = Describe("The API", func() {
	BeforeEach(func() { Running() })

	It("takes every sample, and lists each as Ready", func(ctx context.Context) {
		Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team-a"}})
		runaway := Account("team-a", "runaway")
		Kubectl("apply", "-n", "team-a", "-f", "config/samples")
		DeferCleanup(func() { Kubectl("delete", "-n", "team-a", "-f", "config/samples") })
		Kubectl("wait", "-n", "team-a", "-f", "config/samples", "--for=condition=Ready")

		table := Kubectl("get", "sluice", "-A")
		Expect(table).To(MatchRegexp(`ALGORITHM +LIMIT +BURST +UNIT +PERIOD +PER +MODE +READY +THROTTLED +REFUSED`))
		Expect(table).To(MatchRegexp(`sliding-window +SlidingWindow +50 +1h +\["Namespace"\] +Enforce +True +0`))
		Expect(table).To(MatchRegexp(`tenant-bytes +TokenBucket +50 +MiB +1m`))
		Expect(strings.Count(table, " True ")).To(Equal(len(Must(filepath.Glob(Kube.Root + "/config/samples/*")))))

		By("pulling the emergency brake on objects, subresources and Events")
		Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team-a", Name: "web"}, Spec: PodSpec()})
		Expect(runaway.Create(ctx)).To(MatchError(ContainSubstring("waiting will not help")))
		Expect(ErrorOf(runaway.CoreV1().Pods("team-a").Patch(ctx, "web", "application/merge-patch+json",
			[]byte(`{"status":{"message":"a"}}`), metav1.PatchOptions{}, "status"))).To(BeThrottled())
		Expect(ErrorOf(runaway.CoreV1().Events("team-a").Create(ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: "e"}, InvolvedObject: corev1.ObjectReference{Namespace: "team-a"},
		}, metav1.CreateOptions{}))).To(BeThrottled())
	})

	It("explains its fields", func() {
		Eventually(Kube.Run).WithArguments("", "kubectl", "explain", "slp.spec.period").Should(ContainSubstring("whole hours, minutes and seconds"))
	})
})
