// Package v1alpha1 holds the kinds of the sluice.dev API group.
//
// +kubebuilder:object:generate=true
// +groupName=sluice.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the API group of every kind.
const GroupName = "sluice.dev"

// AddToScheme registers the kinds and their lists.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}
	scheme.AddKnownTypes(version,
		&RateLimitPolicy{}, &RateLimitPolicyList{},
		&ClusterRateLimitPolicy{}, &ClusterRateLimitPolicyList{},
		&RateLimitGrant{}, &RateLimitGrantList{},
		&RateLimitLockout{}, &RateLimitLockoutList{},
		&StorageGuard{}, &StorageGuardList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}
