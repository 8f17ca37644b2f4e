package harness

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

// UseOwnCluster puts a new cluster with a small etcd in Kube's place, until the clean-up. Call it before all else.
func UseOwnCluster(quota int) {
	GinkgoHelper()
	shared := Kube.Cluster
	Kube.Cluster = Must(cluster.Start(map[string]string{"etcd-count-metric-poll-period": "5s"}, fmt.Sprint("quota-backend-bytes=", quota)))
	DeferCleanup(func() error {
		own := Kube.Cluster
		Kube.Cluster, Kube.Replicas = shared, nil
		return own.Stop()
	})
}

// GuardOf returns the storage guard with a spec in YAML's flow style, and does not create it.
func GuardOf(spec string) *v1alpha1.StorageGuard {
	GinkgoHelper()
	guard := &v1alpha1.StorageGuard{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.StorageGuardName}}
	Expect(yaml.UnmarshalStrict([]byte("spec: {"+spec+"}"), guard)).To(Succeed())
	return guard
}

// ApplyGuard creates the storage guard for the spec, and waits until it is Ready.
func ApplyGuard(spec string) *v1alpha1.StorageGuard {
	GinkgoHelper()
	guard := Create(GuardOf(spec))
	DeferCleanup(func() error { return client.IgnoreNotFound(Kube.Client.Delete(context.Background(), guard)) })
	AwaitReady(guard)
	return guard
}

// GuardStatus reads the storage guard's status.
func GuardStatus() v1alpha1.StorageGuardStatus {
	GinkgoHelper()
	var guard v1alpha1.StorageGuard
	Expect(Kube.Client.Get(context.Background(), client.ObjectKey{Name: v1alpha1.StorageGuardName}, &guard)).To(Succeed())
	return guard.Status
}
