package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// A Writer is a client that works in one namespace.
type Writer struct {
	kubernetes.Interface
	Namespace string
}

// NewWriter returns a writer with the given identity.
func NewWriter(config *rest.Config, namespace string) (*Writer, error) {
	clients, err := kubernetes.NewForConfig(config)
	return &Writer{Interface: clients, Namespace: namespace}, err
}

// Create creates a ConfigMap in one request, where client-go would retry a refusal.
func (w *Writer) Create(ctx context.Context) error {
	// Among thousands, the names that the API server generates collide, and before 1.31 it does not try another.
	prefix := "written-" + rand.String(5)
	return w.CoreV1().RESTClient().Post().Namespace(w.Namespace).Resource("configmaps").MaxRetries(0).
		Body(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix}}).Do(ctx).Error()
}
