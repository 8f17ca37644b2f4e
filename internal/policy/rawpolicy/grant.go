package rawpolicy

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"sluice.dev/sluice/api/v1alpha1"
)

// A RateLimitGrant has its spec left as JSON, for the same reasons as a policy.
type RateLimitGrant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   json.RawMessage      `json:"spec"`
	Status v1alpha1.GrantStatus `json:"status,omitzero"`
}

// A RateLimitGrantList lists grants.
type RateLimitGrantList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []RateLimitGrant `json:"items"`
}

func (g *RateLimitGrant) deepCopy() *RateLimitGrant {
	return &RateLimitGrant{g.TypeMeta, *g.DeepCopy(), slices.Clone(g.Spec), *g.Status.DeepCopy()}
}

// DeepCopyObject implements runtime.Object.
func (g *RateLimitGrant) DeepCopyObject() runtime.Object { return g.deepCopy() }

// DeepCopyObject implements runtime.Object.
func (l *RateLimitGrantList) DeepCopyObject() runtime.Object {
	out := &RateLimitGrantList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].deepCopy())
	}
	return out
}
