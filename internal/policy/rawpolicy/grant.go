package rawpolicy

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// A RateLimitGrant has its spec left as JSON, for the same reasons as a policy.
// +kubebuilder:object:root=true
type RateLimitGrant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   json.RawMessage      `json:"spec"`
	Status v1alpha1.GrantStatus `json:"status,omitzero"`
}

// A RateLimitGrantList lists grants.
// +kubebuilder:object:root=true
type RateLimitGrantList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []RateLimitGrant `json:"items"`
}
