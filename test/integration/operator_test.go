package integration_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	. "sluice.dev/sluice/test/internal/harness"
)

const orderLabel = "example.com/order"

// order returns a ConfigMap that asks the operator for a Secret of the same name.
func order(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels.Set{orderLabel: "true"}}}
}

// An operator makes a Secret for each order.
type operator struct {
	client client.Client
}

func (o operator) Reconcile(ctx context.Context, placed *corev1.ConfigMap) (reconcile.Result, error) {
	return reconcile.Result{}, client.IgnoreAlreadyExists(o.client.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: placed.Namespace, Name: placed.Name,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(placed, corev1.SchemeGroupVersion.WithKind("ConfigMap"))},
	}}))
}

// startOperator runs a cluster-wide operator until the spec ends. It has
// controller-runtime's default of one worker, and an account in its own namespace.
func startOperator(ctx context.Context) {
	GinkgoHelper()
	home := NewNamespace()
	identity := Must(Kube.AddWriter(ctx, home, "operator"))
	Kubectl("create", "clusterrolebinding", home, "--clusterrole=cluster-admin", "--serviceaccount="+home+":operator")
	DeferCleanup(func() {
		Kubectl("delete", "clusterrolebinding", home)
		Kubectl("delete", "configmaps", "--all-namespaces", "--selector", orderLabel, "--wait=false")
	})

	identity.QPS = -1
	manager := Must(ctrl.NewManager(identity, ctrl.Options{
		Cache:      cache.Options{DefaultLabelSelector: Must(labels.Parse(orderLabel))},
		Controller: config.Controller{SkipNameValidation: new(true)},
		Metrics:    metricsserver.Options{BindAddress: "0"},
	}))
	Expect(ctrl.NewControllerManagedBy(manager).For(&corev1.ConfigMap{}).
		Complete(reconcile.AsReconciler(manager.GetClient(), operator{manager.GetClient()}))).To(Succeed())

	life, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- manager.Start(life) }()
	DeferCleanup(func() {
		stop()
		Eventually(ended).Should(Receive(Succeed()))
	})
}
