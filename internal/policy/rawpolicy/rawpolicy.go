// Package rawpolicy has the two kinds of policy with their spec left as JSON.
//
// Sluice reads policies from a cluster through these types, not those of
// v1alpha1. Decoding into v1alpha1 would silently drop a field that this binary
// does not know, and one value of another type would fail the whole list.
package rawpolicy

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sluice.dev/sluice/api/v1alpha1"
)

// AddToScheme registers the types in a scheme that does not have v1alpha1's.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: v1alpha1.GroupName, Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &RateLimitPolicy{}, &RateLimitPolicyList{}, &ClusterRateLimitPolicy{}, &ClusterRateLimitPolicyList{},
		&RateLimitGrant{}, &RateLimitGrantList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// An Object is what the two kinds have in common, which is every field.
type Object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   json.RawMessage       `json:"spec"`
	Status v1alpha1.PolicyStatus `json:"status,omitzero"`
}

// A Policy is a pointer to either kind.
type Policy interface {
	Fields() *Object
}

// Fields implements Policy.
func (o *Object) Fields() *Object { return o }

func (o *Object) deepCopy() Object {
	return Object{o.TypeMeta, *o.DeepCopy(), slices.Clone(o.Spec), *o.Status.DeepCopy()}
}

// A RateLimitPolicy is the namespaced kind.
type RateLimitPolicy struct {
	Object `json:",inline"`
}

// A ClusterRateLimitPolicy is the cluster-scoped kind.
type ClusterRateLimitPolicy struct {
	Object `json:",inline"`
}

// A RateLimitPolicyList lists the namespaced kind.
type RateLimitPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []RateLimitPolicy `json:"items"`
}

// A ClusterRateLimitPolicyList lists the cluster-scoped kind.
type ClusterRateLimitPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []ClusterRateLimitPolicy `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (p *RateLimitPolicy) DeepCopyObject() runtime.Object { return &RateLimitPolicy{p.deepCopy()} }

// DeepCopyObject implements runtime.Object.
func (p *ClusterRateLimitPolicy) DeepCopyObject() runtime.Object {
	return &ClusterRateLimitPolicy{p.deepCopy()}
}

// DeepCopyObject implements runtime.Object.
func (l *RateLimitPolicyList) DeepCopyObject() runtime.Object {
	out := &RateLimitPolicyList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, RateLimitPolicy{l.Items[i].deepCopy()})
	}
	return out
}

// DeepCopyObject implements runtime.Object.
func (l *ClusterRateLimitPolicyList) DeepCopyObject() runtime.Object {
	out := &ClusterRateLimitPolicyList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, ClusterRateLimitPolicy{l.Items[i].deepCopy()})
	}
	return out
}
