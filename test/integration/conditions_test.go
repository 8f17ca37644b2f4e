package integration_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A policy with conditions", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("limits only the pods that ask for a GPU", func(ctx context.Context) {
		Running()
		Edit(ApplySample("gpu-pods.yaml"), `{"spec":{"limit":2}}`)
		launched := func(limits corev1.ResourceList) (n int) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-"}, Spec: PodSpec()}
			pod.Spec.Containers[0].Resources.Limits = limits
			for range 5 {
				if Passes(Kube.Core.CoreV1().RESTClient().Post().Namespace(ns).Resource("pods").MaxRetries(0).Body(pod).Do(ctx).Error()) {
					n++
				}
			}
			return n
		}
		Expect(launched(corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")})).To(Equal(2))
		Expect(launched(corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")})).To(Equal(5))
		Expect(launched(nil)).To(Equal(5))
	})

	It("is Invalid if one does not compile, and says where", func() {
		Running()
		policy := Submit("", `limit: 0, period: 1h, matchConditions: [{name: typo, expression: "objekt.kind == 'a'"}], `+InNamespace(ns))
		Expect(AwaitCondition(policy, "Ready", v1alpha1.ReasonInvalid)).To(And(ContainSubstring("matchConditions[0]"), ContainSubstring("objekt")))
		Expect(Admitted(User(ns, "dev"), 1)).To(Equal(1))
	})

	It("reports one that fails, and quotes the object in no status, Event or log", func(ctx context.Context) {
		// CEL's own error for this condition is "no such key", with the content as the key.
		const content = "hunter2-is-private"
		replica := Running()
		policy := Apply("", `limit: 0, period: 1h, matchConditions: [{name: look-up, expression: "{'known': true}[object.data.key]"}], `+
			`resourceRules: [{resources: [configmaps]}], subjects: [{kind: User, name: dev}], `+InNamespace(ns))
		write := func(key string) error {
			return ErrorOf(User(ns, "dev").CoreV1().ConfigMaps(ns).Create(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{GenerateName: "written-"}, Data: map[string]string{"key": key, "other": content},
			}, metav1.CreateOptions{}))
		}
		Expect(write(content)).To(Succeed())
		Expect(write("known")).To(BeThrottled())

		Eventually(DegradedOf(policy)).Should(And(BeFault(v1alpha1.ReasonConditionFailing), Say("look-up failed")))
		Eventually(EventsIn).WithArguments(metav1.NamespaceDefault).Should(ContainElement(HaveField("InvolvedObject.UID", policy.GetUID())))
		Expect(replica.Metric("sluice_condition_failures_total", KeyOf(policy))).To(BeEquivalentTo(1))
		Expect(Kubectl("get", "cslp,events", "-A", "-o", "json")).NotTo(ContainSubstring(content))
		Expect(Kubectl("get", "configmaps", "-n", cluster.Namespace, "-o", "json")).NotTo(ContainSubstring(content))
		Expect(replica.Log()).NotTo(ContainSubstring(content))
	})

})
