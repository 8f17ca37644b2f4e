package integration_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("Evicting", func() {
	const onEvictions = "period: 1h, resourceRules: [{resources: [pods/eviction], operations: [CREATE]}]"
	var ns string
	BeforeEach(func() {
		Running()
		ns = NewNamespace()
		// No kubelet ends the grace period of a pod that has a node.
		DeferCleanup(func() error {
			return Kube.Client.DeleteAllOf(context.Background(), &corev1.Pod{}, client.InNamespace(ns), client.GracePeriodSeconds(0))
		})
	})

	newPods := func(count int, node string) (pods []*corev1.Pod) {
		for range count {
			spec := PodSpec()
			spec.NodeName = node
			pods = append(pods, Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: ns, GenerateName: "web-"}, Spec: spec}))
		}
		return pods
	}
	evict := func(ctx context.Context, pod *corev1.Pod) error {
		return Kube.Core.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(ns).Resource("pods").Name(pod.Name).SubResource("eviction").
			MaxRetries(0).Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}).Do(ctx).Error()
	}
	evicted := func(ctx context.Context, pods []*corev1.Pod) (n int) {
		for _, pod := range pods {
			if Passes(evict(ctx, pod)) {
				n++
			}
		}
		return n
	}

	It("a pod costs one, however often its disruption budget blocks it", func(ctx context.Context) {
		guarded := newPods(1, "")[0]
		Patch(guarded, `{"metadata":{"labels":{"guarded":"true"}}}`)
		// A disruption budget does not guard a pod that is pending.
		guarded.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		Expect(Kube.Client.Status().Update(ctx, guarded)).To(Succeed())
		Create(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "guard"},
			Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: guarded.Labels}},
		})
		Apply(ns, "limit: 10, "+onEvictions)

		for range 10 {
			Expect(evict(ctx, guarded)).To(MatchError(ContainSubstring("disruption budget")))
		}
		Expect(evicted(ctx, newPods(12, ""))).To(Equal(9))
	})

	It("in kubectl drain --dry-run=server costs nothing", func(ctx context.Context) {
		node := NewNode()
		pods := newPods(4, node)
		Apply(ns, "limit: 2, "+onEvictions)
		output := Kubectl("drain", node, "--dry-run=server", "--force", "--timeout=10s")
		for _, pod := range pods {
			Expect(output).To(ContainSubstring(fmt.Sprintf("evicting pod %s/%s (server dry run)", ns, pod.Name)))
		}
		Expect(evicted(ctx, newPods(3, ""))).To(Equal(2))
	})
})
