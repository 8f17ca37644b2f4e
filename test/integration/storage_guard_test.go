package integration_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The storage guard", func() {
	It("shows etcd in kubectl get, and leaves nothing registered once it is deleted", func(ctx context.Context) {
		Running()
		guard := ApplyGuard("")
		Eventually(Kubectl).WithArguments("get", "ssg").Should(MatchRegexp(
			`STATE +SIZE +QUOTA +GROWTH/H +FULL-AT +MODE +READY +AGE\ncluster +Open +\d+[KM]i +2Gi +-?\d+[KM]i +Enforce +True`))
		Eventually(GuardStatus).Should(HaveField("LargestResources", Not(BeEmpty())))
		Expect(Sluice("explain", "create", "secrets")).To(MatchRegexp(`The storage guard is Open, in mode Enforce: about \d+[KM]i of etcd's 2Gi .* sees this write`))

		Expect(Kube.Client.Delete(ctx, guard)).To(Succeed())
		Eventually(WebhookEntries).ShouldNot(ContainElement("protected.sluice.dev"))
		Expect(Configuration().Webhooks[0].Rules).To(BeEmpty())
	})

	It("lets a write pass while Sluice is down and fails closed, unless a policy matches it", func(ctx context.Context) {
		Running(FailClosed)
		limited, other := User(NewNamespace(), "dev"), User(NewNamespace(), "dev")
		Apply(limited.Namespace, "limit: 10, period: 1h")
		ApplyGuard("")
		KillReplicas()
		Expect(limited.Create(ctx)).To(BeUnanswered())
		Expect(other.Create(ctx)).To(Succeed())
	})

	It("in mode Audit, says whom it would have refused", func() {
		Running()
		guard, leak := ApplyGuard("mode: Audit, maxObjects: 1"), Account(NewNamespace(), "leak")
		Expect(Admitted(leak, 5)).To(Equal(5))
		Eventually(StatusOf).WithArguments(guard).Should(HaveField("TopThrottled", ContainElement(And(
			HaveField("User", HaveSuffix(":leak")), HaveField("Namespace", leak.Namespace), HaveField("Resource", "configmaps")))))
	})
})

var _ = Describe("On an etcd of its own,", Label("slow"), Ordered, ContinueOnFailure, func() {
	BeforeAll(func() {
		UseOwnCluster(256 << 20)
		Kube.Launch = launch
	})

	It("the guard holds a controller that loops on the status of large objects, and passes its 20 ConfigMaps", func(ctx context.Context) {
		Running()
		ApplyGuard("quota: 128Mi")
		operator, spec := Account(NewNamespace(), "operator"), PodSpec()
		spec.Containers[0].Args = []string{strings.Repeat("x", 300_000)}
		InParallel(40, func(i int) {
			Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: operator.Namespace, Name: fmt.Sprint(i)}, Spec: *spec.DeepCopy()})
		})
		turn := 0
		loop := func() error {
			turn++
			return operator.CoreV1().RESTClient().Patch(types.MergePatchType).Namespace(operator.Namespace).Resource("pods").Name(fmt.Sprint(turn % 40)).
				SubResource("status").MaxRetries(0).Body(fmt.Appendf(nil, `{"status":{"message":"%d"}}`, turn)).Do(ctx).Error()
		}
		Eventually(loop).WithTimeout(2 * time.Minute).WithPolling(time.Millisecond).Should(MatchError(ContainSubstring("old revisions")))
		for range 20 {
			Passes(loop())
			Expect(operator.Create(ctx)).To(Succeed())
		}
		Eventually(GuardStatus).Should(HaveField("State", v1alpha1.StorageRationing))
	})

	It("the guard stops a leak near maxObjects, and lets another account create", func(ctx context.Context) {
		Running()
		ApplyGuard("maxObjects: 2000")
		leak, other := Account(NewNamespace(), "leak"), Account(NewNamespace(), "other")
		count := func() int {
			return len(Must(Kube.Core.CoreV1().Secrets("").List(ctx, metav1.ListOptions{})).Items)
		}
		create := func(w *cluster.Writer) error {
			return ErrorOf(w.CoreV1().Secrets(w.Namespace).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "leaked-"}}, metav1.CreateOptions{}))
		}
		InParallel(2200, func(int) { Passes(create(leak)) })
		Expect(count()).To(BeNumerically("~", 2000, 100))
		Expect(create(leak)).To(MatchError(ContainSubstring("and maxObjects is 2000")))
		Expect(create(other)).To(Succeed())
	})
})
