package e2e_test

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
	"sluice.dev/sluice/test/internal/incident"
)

// startingPolicies are the chart's policies as they are installed, by name.
type startingPolicies map[string]*v1alpha1.ClusterRateLimitPolicy

// enforceStartingPolicies installs or upgrades the chart of policies in Enforce mode.
func enforceStartingPolicies(values ...string) startingPolicies {
	GinkgoHelper()
	policies := startingPolicies{}
	for _, policy := range Must(incident.EnforcePolicies(context.Background(), Kube.Cluster, values...)) {
		policies[policy.Name] = &policy
	}
	Expect(policies).NotTo(BeEmpty())
	return policies
}

// removeStartingPolicies returns once Sluice has dropped them, so that the next clean-up is not limited.
func removeStartingPolicies() {
	GinkgoHelper()
	Must(Kube.Run("", "helm", "uninstall", incident.PoliciesRelease, "--namespace", cluster.Namespace, "--ignore-not-found"))
	Eventually(Kube.Replicas[0].Scrape).ShouldNot(MatchRegexp(`policy="(creates|[a-z-]*losses|StorageGuard/cluster)"`))
}

// newClaims creates volume claims with the given metadata.
func newClaims(count int, metadata metav1.ObjectMeta) {
	GinkgoHelper()
	metadata.GenerateName = "data-"
	InParallel(count, func(int) {
		Create(&corev1.PersistentVolumeClaim{ObjectMeta: *metadata.DeepCopy(), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}})
	})
}

// liveClaims counts the volume claims of a namespace that nobody has deleted.
func liveClaims(namespace string) (n int) {
	GinkgoHelper()
	for _, claim := range Must(Kube.Core.CoreV1().PersistentVolumeClaims(namespace).List(context.Background(), metav1.ListOptions{})).Items {
		if claim.DeletionTimestamp == nil {
			n++
		}
	}
	return n
}
