package rawpolicy

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A RateLimitLockout has its spec left as JSON, so that a damaged one fails no list.
// +kubebuilder:object:root=true
type RateLimitLockout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec json.RawMessage `json:"spec"`
}

// A RateLimitLockoutList lists lockouts.
// +kubebuilder:object:root=true
type RateLimitLockoutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []RateLimitLockout `json:"items"`
}
