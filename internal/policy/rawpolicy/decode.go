package rawpolicy

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"sluice.dev/sluice/api/v1alpha1"
)

// UnmarshalJSON decodes a policy of either kind, or the storage guard.
func (o *Object) UnmarshalJSON(text []byte) error {
	var read struct {
		envelope
		Status guardStatus `json:"status"`
	}
	err := utiljson.Unmarshal(text, &read)
	*o = Object{
		TypeMeta: read.TypeMeta, ObjectMeta: read.objectMeta(), Spec: read.Spec,
		Status: read.Status.PolicyStatus, Storage: read.Status.StorageFigures, Size: len(text),
	}
	return err
}

// UnmarshalJSON decodes a grant.
func (g *RateLimitGrant) UnmarshalJSON(text []byte) error {
	var read struct {
		envelope
		Status v1alpha1.GrantStatus `json:"status"`
	}
	err := utiljson.Unmarshal(text, &read)
	*g = RateLimitGrant{TypeMeta: read.TypeMeta, ObjectMeta: read.objectMeta(), Spec: read.Spec, Status: read.Status}
	return err
}

// An envelope is what is decoded of any kind, apart from its status. The rest of
// the metadata is skipped, because a tenant can pad it: 120,000 labels fit in one
// object, and decoding them takes 22 MiB.
type envelope struct {
	metav1.TypeMeta `json:",inline"`

	Metadata struct {
		Name              string       `json:"name"`
		Namespace         string       `json:"namespace"`
		UID               types.UID    `json:"uid"`
		ResourceVersion   string       `json:"resourceVersion"`
		Generation        int64        `json:"generation"`
		CreationTimestamp metav1.Time  `json:"creationTimestamp"`
		DeletionTimestamp *metav1.Time `json:"deletionTimestamp"`

		Labels struct {
			Freeze string `json:"sluice.dev/freeze"`
		} `json:"labels"`
		Annotations struct {
			// An informer waits for the bookmark with this annotation, which ends a streamed list.
			InitialEventsEnd string `json:"k8s.io/initial-events-end"`
		} `json:"annotations"`
	} `json:"metadata"`

	Spec json.RawMessage `json:"spec"`
}

func (e *envelope) objectMeta() metav1.ObjectMeta {
	m := &e.Metadata
	meta := metav1.ObjectMeta{
		Name: m.Name, Namespace: m.Namespace, UID: m.UID, ResourceVersion: m.ResourceVersion, Generation: m.Generation,
		CreationTimestamp: m.CreationTimestamp, DeletionTimestamp: m.DeletionTimestamp,
	}
	if m.Labels.Freeze != "" {
		metav1.SetMetaDataLabel(&meta, v1alpha1.FreezeLabel, m.Labels.Freeze)
	}
	if m.Annotations.InitialEventsEnd == "true" {
		metav1.SetMetaDataAnnotation(&meta, metav1.InitialEventsAnnotationKey, "true")
	}
	return meta
}
