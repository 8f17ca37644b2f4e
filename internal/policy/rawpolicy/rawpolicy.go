// Package rawpolicy has the policies, the grants and the lockouts with their spec left as JSON.
//
// Sluice reads policies from a cluster through these types, not those of
// v1alpha1. Decoding into v1alpha1 would silently drop a field that this binary
// does not know, and one value of another type would fail the whole list.
//
// They decode only the metadata that Sluice reads, so an object must never be
// written back whole. Its status subresource ignores the metadata, and is safe.
// The package holds no state and no lock.
//
// +kubebuilder:object:generate=true
package rawpolicy

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sluice.dev/sluice/api/v1alpha1"
)

// AddToScheme registers the types in a scheme that does not have v1alpha1's.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: v1alpha1.GroupName, Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &RateLimitPolicy{}, &RateLimitPolicyList{}, &ClusterRateLimitPolicy{}, &ClusterRateLimitPolicyList{},
		&RateLimitGrant{}, &RateLimitGrantList{}, &RateLimitLockout{}, &RateLimitLockoutList{}, &StorageGuard{}, &StorageGuardList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// An Object is a policy of either kind, or the storage guard.
type Object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   json.RawMessage       `json:"spec"`
	Status v1alpha1.PolicyStatus `json:"status,omitzero"`
	// Storage is the rest of a StorageGuard's status.
	Storage v1alpha1.StorageFigures `json:"-"`
	// Size is the length of the JSON that was read, with all of its metadata.
	Size int `json:"-"`
}

// A Policy is a pointer to any of those.
// +kubebuilder:object:generate=false
type Policy interface {
	Fields() *Object
}

// Fields implements Policy.
func (o *Object) Fields() *Object { return o }

// A RateLimitPolicy is the namespaced kind.
// +kubebuilder:object:root=true
type RateLimitPolicy struct {
	Object `json:",inline"`
}

// A ClusterRateLimitPolicy is the cluster-scoped kind.
// +kubebuilder:object:root=true
type ClusterRateLimitPolicy struct {
	Object `json:",inline"`
}

// A RateLimitPolicyList lists the namespaced kind.
// +kubebuilder:object:root=true
type RateLimitPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []RateLimitPolicy `json:"items"`
}

// A ClusterRateLimitPolicyList lists the cluster-scoped kind.
// +kubebuilder:object:root=true
type ClusterRateLimitPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []ClusterRateLimitPolicy `json:"items"`
}
