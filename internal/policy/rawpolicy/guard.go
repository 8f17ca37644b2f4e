package rawpolicy

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// A StorageGuard shares its conditions and its counts with a policy, so one writer keeps both statuses.
// +kubebuilder:object:root=true
type StorageGuard struct {
	Object `json:",inline"`
}

// A StorageGuardList lists storage guards.
// +kubebuilder:object:root=true
type StorageGuardList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []StorageGuard `json:"items"`
}

type guardStatus struct {
	v1alpha1.PolicyStatus
	v1alpha1.StorageFigures
}

// MarshalJSON puts the two parts of the status together.
func (g *StorageGuard) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Object
		Status guardStatus `json:"status"`
	}{g.Object, guardStatus{g.Status, g.Storage}})
}
