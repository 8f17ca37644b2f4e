//go:build linux && node

package node_test

import (
	"context"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const writerImage = "localhost/writer:test"

// newNamespace returns a namespace whose service accounts may create ConfigMaps.
func newNamespace(ctx context.Context) string {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-"}}
	Expect(kube.Client.Create(ctx, namespace)).To(Succeed())
	DeferCleanup(func(ctx context.Context) error { return client.IgnoreNotFound(kube.Client.Delete(ctx, namespace)) })
	name := namespace.Name
	kubectl(ctx, "create", "role", "writer", "--namespace", name, "--verb=create", "--resource=configmaps")
	kubectl(ctx, "create", "rolebinding", "writer", "--namespace", name, "--role=writer", "--group=system:serviceaccounts:"+name)
	return name
}

// startWriter starts a pod that tries so many creates, 50 a second, as a service account.
func startWriter(ctx context.Context, namespace, account string, tries int) *corev1.Pod {
	GinkgoHelper()
	err := kube.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: account}})
	Expect(client.IgnoreAlreadyExists(err)).To(Succeed())
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "writer-"},
		Spec: corev1.PodSpec{
			ServiceAccountName: account,
			RestartPolicy:      corev1.RestartPolicyNever,
			Containers: []corev1.Container{{
				Name: "writer", Image: writerImage, Args: []string{"-namespace", namespace, "-count", strconv.Itoa(tries)},
			}},
		},
	}
	Expect(kube.Client.Create(ctx, pod)).To(Succeed())
	return pod
}

// answers returns a function that reads the answers to a writer so far, one for each try.
func answers(writer *corev1.Pod) func(context.Context) ([]string, error) {
	return func(ctx context.Context) ([]string, error) {
		log, err := kube.PodLog(ctx, writer)
		lines := strings.Split(log, "\n")
		return lines[:len(lines)-1], err // the last line is empty or unfinished
	}
}

// write runs a writer to its end, and returns the answers.
func write(ctx context.Context, namespace, account string, tries int) []string {
	GinkgoHelper()
	writer := startWriter(ctx, namespace, account, tries)
	Eventually(ctx, answers(writer)).Should(HaveLen(tries))
	return must(answers(writer)(ctx))
}

// stored returns the objects that writers have created in a namespace.
func stored(ctx context.Context, namespace string) []corev1.ConfigMap {
	GinkgoHelper()
	return must(kube.Core.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=writer"})).Items
}

func beAdmitted() OmegaMatcher { return Equal("201") }

func beRefusedBy(policy client.Object) OmegaMatcher {
	return And(HavePrefix(`429 admission webhook "limit.sluice.dev" denied`), ContainSubstring(policy.GetName()))
}
