package integration_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The cluster keeps working", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("under a ban on everything that fails closed, with Sluice up or down", func(ctx context.Context) {
		Running(FailClosed)
		write := ProtectedWrites(ctx, ns)
		ban := Apply("", "limit: 0, period: 1h, "+EveryWrite)
		Expect(User(ns, "dev").Create(ctx)).To(BeThrottled())
		Expect(User(ns, "system:serviceaccount:kube-system:job-controller").Create(ctx)).To(BeThrottled())
		write()

		KillReplicas()
		Expect(User(ns, "dev").Create(ctx)).To(MatchError(apierrors.IsInternalError, "a failed call"))
		write()
		Expect(Kube.Client.Delete(ctx, ban)).To(Succeed())

		By("the emergency stop")
		Kubectl("delete", "validatingwebhookconfiguration", cluster.Release)
		Eventually(ctx, User(ns, "dev").Create).WithTimeout(10 * time.Second).Should(Succeed())
	})

	It("with policies on more resources than the registration lists", func() {
		Running()
		for i := range 11 {
			var resources []string
			for j := range 30 {
				resources = append(resources, fmt.Sprintf("r%d-%d", i, j))
			}
			Submit(ns, "limit: 0, period: 1h, resourceRules: [{resources: ["+strings.Join(resources, ", ")+"]}]")
		}
		Apply(ns, "limit: 1, period: 1h, resourceRules: [{resources: [configmaps]}]")
		Expect(Configuration().Webhooks[0].Rules).To(HaveExactElements(HaveField("Resources", []string{"*/*"})))
		Expect(Admitted(User(ns, "dev"), 3)).To(Equal(1))
		Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "unlimited"}})
	})

	// These time the real ReplicaSet controller, so they must not share the cores with other specs.
	Context("with pods limited to 5 a second", Serial, Label("slow"), func() {
		pods := func(ctx context.Context, namespace string) int {
			return len(Must(Kube.Core.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{ResourceVersion: "0"})).Items)
		}
		awaitPods := func(ctx context.Context, namespace string, want int, within time.Duration) {
			GinkgoHelper()
			began := time.Now()
			Eventually(ctx, pods).WithArguments(namespace).WithPolling(200 * time.Millisecond).WithTimeout(within).Should(BeNumerically(">=", want))
			AddReportEntry(fmt.Sprintf("%d pods after %v", want, time.Since(began).Round(100*time.Millisecond)))
		}
		BeforeEach(func() {
			testproc.Require("kube-controller-manager")
			Running()
			Apply(ns, "limit: 5, period: 1s, resourceRules: [{resources: [pods]}]")
		})

		It("completes a Deployment of 100 within 30s", func(ctx context.Context) {
			began := time.Now()
			Deploy(ns, 0, 100)
			awaitPods(ctx, ns, 100, 30*time.Second)
			Expect(time.Since(began)).To(BeNumerically(">=", 19*time.Second))
		})

		It("serves a bystander within 3s while eight Deployments of 15 are throttled, and tells them why", func(ctx context.Context) {
			began := time.Now()
			for i := range 8 {
				Deploy(ns, i, 15)
			}
			for _, progress := range []int{10, 25, 40} {
				awaitPods(ctx, ns, progress, time.Minute)
				bystander := NewNamespace()
				Deploy(bystander, 0, 1)
				awaitPods(ctx, bystander, 1, 3*time.Second)
			}
			awaitPods(ctx, ns, 110, time.Minute-time.Since(began))
			Expect(EventsIn(ns)).To(ContainElement(And(
				HaveField("Reason", "FailedCreate"), HaveField("Message", ContainSubstring("is over 5 per 1s")))))
		})
	})

	It("finishes terminating a namespace whose budget is spent", Label("slow"), func(ctx context.Context) {
		testproc.Require("kube-controller-manager")
		Running()
		held := ConfigMap(ns, "held")
		held.Finalizers = []string{"example.com/a", "example.com/b"}
		Create(held)
		Apply("", "limit: 0, period: 1h, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "+ns+"}}, "+EveryWrite)

		Kubectl("delete", "namespace", ns, "--wait=false")
		Eventually(func() *metav1.Time {
			return Must(Kube.Core.CoreV1().ConfigMaps(ns).Get(ctx, "held", metav1.GetOptions{})).DeletionTimestamp
		}).ShouldNot(BeNil())
		Expect(Kube.Run("", "kubectl", "label", "configmap", "held", "-n", ns, "a=b")).Error().To(MatchError(ContainSubstring("is over 0")))
		Patch(held, `{"metadata":{"finalizers":["example.com/a"]}}`)
		Patch(held, `{"metadata":{"finalizers":null}}`)
		Kubectl("wait", "namespace", ns, "--for=delete", "--timeout=60s")
	})
})
