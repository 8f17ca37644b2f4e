package harness

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A WorkloadKind is the resource of a workload, such as deployments.
type WorkloadKind string

// The kinds of workload that kube-controller-manager runs.
const (
	Deployments  WorkloadKind = "deployments"
	ReplicaSets  WorkloadKind = "replicasets"
	StatefulSets WorkloadKind = "statefulsets"
	DaemonSets   WorkloadKind = "daemonsets"
	Jobs         WorkloadKind = "jobs"
)

// Launch creates a workload that lasts for the spec. A DaemonSet has one pod for
// each node, whatever the count.
func (kind WorkloadKind) Launch(namespace, name string, count int32) {
	GinkgoHelper()
	metadata, labels := metav1.ObjectMeta{Namespace: namespace, Name: name}, map[string]string{"app": name}
	selector := &metav1.LabelSelector{MatchLabels: labels}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: PodSpec()}
	// A node without a kubelet is tainted as not ready.
	template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}

	var workload client.Object
	switch kind {
	case Deployments:
		workload = &appsv1.Deployment{ObjectMeta: metadata, Spec: appsv1.DeploymentSpec{Replicas: &count, Selector: selector, Template: template}}
	case ReplicaSets:
		workload = &appsv1.ReplicaSet{ObjectMeta: metadata, Spec: appsv1.ReplicaSetSpec{Replicas: &count, Selector: selector, Template: template}}
	case StatefulSets:
		workload = &appsv1.StatefulSet{ObjectMeta: metadata, Spec: appsv1.StatefulSetSpec{
			Replicas: &count, Selector: selector, Template: template, PodManagementPolicy: appsv1.ParallelPodManagement,
		}}
	case DaemonSets:
		workload = &appsv1.DaemonSet{ObjectMeta: metadata, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template}}
	case Jobs:
		template.Spec.RestartPolicy = corev1.RestartPolicyNever
		workload = &batchv1.Job{ObjectMeta: metadata, Spec: batchv1.JobSpec{Parallelism: &count, Template: template}}
	}
	DeferCleanup(Kube.Client.Delete, context.Background(), Create(workload), client.PropagationPolicy(metav1.DeletePropagationBackground))
}

// LaunchMany launches workloads that differ only in their names.
func (kind WorkloadKind) LaunchMany(namespace string, workloads int, podsEach int32) {
	GinkgoHelper()
	for i := range workloads {
		kind.Launch(namespace, fmt.Sprint("app-", i), podsEach)
	}
}

// TimeToFirstPod launches a workload, and returns how long its first pod took.
func (kind WorkloadKind) TimeToFirstPod(namespace, name string) time.Duration {
	GinkgoHelper()
	began := time.Now()
	kind.Launch(namespace, name, 1)
	Eventually(PodsIn).WithArguments(namespace, "app="+name).ShouldNot(BeEmpty())
	return time.Since(began)
}

// PodsIn returns the pods that match a label selector, which may be empty.
func PodsIn(namespace, selector string) []corev1.Pod {
	GinkgoHelper()
	return Must(Kube.Core.CoreV1().Pods(namespace).List(context.Background(), metav1.ListOptions{LabelSelector: selector})).Items
}

// NewNode creates a Node that lasts for the spec. It has no kubelet.
func NewNode() string {
	GinkgoHelper()
	node := Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{GenerateName: "node-"}})
	DeferCleanup(Kube.Client.Delete, context.Background(), node)
	return node.Name
}

// PodSpec returns the least that the API server takes for a pod.
func PodSpec() corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.invalid/main"}}}
}

// Deploy creates a numbered Deployment that outlasts the spec.
func Deploy(namespace string, number int, replicas int32) {
	GinkgoHelper()
	name := fmt.Sprint("app-", number)
	labels := map[string]string{"app": name}
	Create(&appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: PodSpec()},
		},
	})
}
