package harness

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/test/internal/cluster"
)

// Create creates an object as the administrator.
func Create[T client.Object](object T) T {
	GinkgoHelper()
	Expect(Kube.Client.Create(context.Background(), object)).To(Succeed())
	return object
}

// Patch applies a JSON merge patch as the administrator.
func Patch(object client.Object, mergePatch string) {
	GinkgoHelper()
	Expect(Kube.Client.Patch(context.Background(), object, client.RawPatch(types.MergePatchType, []byte(mergePatch)))).To(Succeed())
}

// NewNamespace creates a namespace, and returns its name.
func NewNamespace() string {
	GinkgoHelper()
	return Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-"}}).Name
}

// EnsureNamespace creates a namespace of a fixed name, unless another spec has.
func EnsureNamespace(name string) string {
	GinkgoHelper()
	Expect(client.IgnoreAlreadyExists(Kube.Client.Create(context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))).To(Succeed())
	return name
}

// LongNamespace returns the namespace of a number, whose name is as long as a name can be.
func LongNamespace(number int) string {
	GinkgoHelper()
	return EnsureNamespace(fmt.Sprintf("n%062d", number))
}

// ConfigMap returns an empty ConfigMap, which it does not create.
func ConfigMap(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// CreateSecret creates a Secret in Sluice's namespace that lasts for the spec.
func CreateSecret(name string, data map[string][]byte) {
	GinkgoHelper()
	s := Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: name}, Data: data})
	DeferCleanup(Kube.Client.Delete, context.Background(), s)
}

// LabelledNamespace is NewNamespace with labels.
func LabelledNamespace(labels map[string]string) string {
	GinkgoHelper()
	return Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-", Labels: labels}}).Name
}
