package webhook

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/condition"
)

const (
	reviewVersion = "admission.k8s.io/v1"
	reviewKind    = "AdmissionReview"

	// beforeValue has the characters that can stand between a field's name and its value.
	beforeValue = ": \t\r\n"
)

// A review is the part of an AdmissionReview that a decision needs. The
// standard type copies both objects, which costs far more than deciding does.
type review struct {
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Request    located[request] `json:"request"`
}

type request struct {
	UID      string `json:"uid"`
	Resource struct {
		Group    string `json:"group"`
		Resource string `json:"resource"`
	} `json:"resource"`
	SubResource string             `json:"subResource"`
	Name        string             `json:"name"`
	Namespace   string             `json:"namespace"`
	Operation   v1alpha1.Operation `json:"operation"`
	UserInfo    struct {
		Username string           `json:"username"`
		Groups   groups           `json:"groups"`
		Extra    located[ignored] `json:"extra"`
	} `json:"userInfo"`
	Object    *object `json:"object"`
	OldObject *object `json:"oldObject"`
	DryRun    bool    `json:"dryRun"`
	Options   struct {
		GracePeriodSeconds int64                      `json:"gracePeriodSeconds"`
		FieldManager       string                     `json:"fieldManager"`
		PropagationPolicy  metav1.DeletionPropagation `json:"propagationPolicy"`
		OrphanDependents   *bool                      `json:"orphanDependents"`
	} `json:"options"`

	Kind            ignored `json:"kind"`
	RequestKind     ignored `json:"requestKind"`
	RequestResource ignored `json:"requestResource"`
}

// An object is its metadata, and where it stands in the body of the review.
type object struct {
	metadata   metadata
	start, end int64
}

type metadata struct {
	Name                       string     `json:"name"`
	UID                        string     `json:"uid"`
	ResourceVersion            string     `json:"resourceVersion"`
	DeletionTimestamp          string     `json:"deletionTimestamp"`
	DeletionGracePeriodSeconds int64      `json:"deletionGracePeriodSeconds"`
	Finalizers                 finalizers `json:"finalizers"`
	Controller                 controller `json:"ownerReferences"`

	Labels        ignored `json:"labels"` // read only for a policy that needs them
	Annotations   ignored `json:"annotations"`
	ManagedFields ignored `json:"managedFields"`
}

// A located is a value, and a part of the body of the review that ends with it.
// That part may start with white space and a colon.
type located[T any] struct {
	value      T
	start, end int64
}

func (l *located[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	l.start = dec.InputOffset()
	err := json.UnmarshalDecode(dec, &l.value)
	l.end = dec.InputOffset()
	return err
}

func (l *located[T]) in(body []byte) []byte { return bytes.TrimLeft(body[l.start:l.end], beforeValue) }

// ignored passes over a value in one step. The decoder passes over a field
// that it does not know token by token, which is slower.
type ignored struct{}

func (*ignored) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	_, err := dec.ReadValue()
	return err
}

func (o *object) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if token, err := dec.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '{' {
		return errors.New("not an object")
	}
	o.start = dec.InputOffset() - 1 // at the brace
	for dec.PeekKind() != '}' {
		name, err := dec.ReadToken()
		if err != nil {
			return err
		}
		if name.String() == "metadata" {
			err = json.UnmarshalDecode(dec, &o.metadata)
		} else {
			_, err = dec.ReadValue()
		}
		if err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	o.end = dec.InputOffset()
	return err
}

// lenient accepts whatever the API server does, because all of that must be counted.
func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// decodeReview returns the UID of a review and its write. It may change body.
// Only the write's Content refers to it.
func decodeReview(body []byte) (uid string, w *policy.Write, err error) {
	if uid, w, ok := decodeQuickly(body); ok {
		return uid, w, nil
	}
	return decodeWhole(body)
}

// decodeWhole scans all of a review, whose fields may come in any order.
func decodeWhole(body []byte) (uid string, w *policy.Write, err error) {
	var r review
	if err := json.Unmarshal(body, &r, lenient()); err != nil {
		if flatten(body) {
			return decodeWhole(body)
		}
		return "", nil, err
	}
	if err := r.validate(); err != nil {
		return "", nil, err
	}

	q := &r.Request.value
	w = &policy.Write{
		User:      q.UserInfo.Username,
		Groups:    q.UserInfo.Groups,
		Operation: q.Operation,
		Resource:  policy.Resource{Group: q.Resource.Group, Name: q.Resource.Resource, Subresource: q.SubResource},
		Namespace: q.Namespace,
		Name:      q.Name,
		DryRun:    q.DryRun,
		Object:    q.Object.reduce(),
		OldObject: q.OldObject.reduce(),
		Graceful:  q.Options.GracePeriodSeconds > 0,

		Propagation:  propagationOf(q.Options.PropagationPolicy, q.Options.OrphanDependents),
		FieldManager: q.Options.FieldManager,
		Content: policy.Content{
			Review: condition.Review{Request: r.Request.in(body), Object: q.Object.in(body), OldObject: q.OldObject.in(body)},
			Extra:  q.UserInfo.Extra.in(body),

			ReadLabels: readLabels,
		},
	}
	// Only here does deleteOptions mean anything. In another object it is the client's own data.
	if w.Resource.IsEviction() && q.Object != nil {
		if err := setEviction(w); err != nil {
			return "", nil, err
		}
	}
	if old := q.OldObject; old != nil {
		if w.Name == "" { // one item of a collection that is being deleted
			w.Name = old.metadata.Name
		}
		w.Unchanged = q.Object != nil && bytes.Equal(q.Object.in(body), old.in(body))
	}
	return q.UID, w, nil
}

// setEviction gives a write the options in its Eviction object.
func setEviction(w *policy.Write) error {
	var eviction struct {
		DeleteOptions struct {
			metav1.DeleteOptions
			DryRun hasItems `json:"dryRun"` // hides the field of the same name above
		} `json:"deleteOptions"`
	}
	if err := json.Unmarshal(w.Content.Object, &eviction, lenient()); err != nil {
		return err
	}
	w.SetEviction(&eviction.DeleteOptions.DeleteOptions)
	w.DryRun = w.DryRun || bool(eviction.DeleteOptions.DryRun)
	return nil
}

func (r *review) validate() error {
	switch {
	case r.APIVersion != reviewVersion || r.Kind != reviewKind:
		return fmt.Errorf("want an %s of %s", reviewKind, reviewVersion)
	case r.Request.value.UID == "":
		return errors.New("request.uid is missing")
	case r.Request.value.Resource.Resource == "":
		return errors.New("request.resource is missing")
	}
	switch r.Request.value.Operation {
	case v1alpha1.OperationCreate, v1alpha1.OperationUpdate, v1alpha1.OperationDelete, v1alpha1.OperationConnect:
		return nil
	default:
		return errors.New("request.operation is not CREATE, UPDATE, DELETE or CONNECT")
	}
}

// in returns nil for an object that the review does not have.
func (o *object) in(body []byte) []byte {
	if o == nil {
		return nil
	}
	return body[o.start:o.end]
}

func (o *object) reduce() *policy.Object {
	if o == nil {
		return nil
	}
	return o.metadata.reduce(int(o.end - o.start))
}

func (m *metadata) reduce(size int) *policy.Object {
	return &policy.Object{
		UID:             m.UID,
		ResourceVersion: m.ResourceVersion,
		Owner:           policy.Owner(m.Controller),
		Finalizers:      len(m.Finalizers.distinct),
		Terminating:     m.DeletionTimestamp != "",
		InGracePeriod:   m.DeletionGracePeriodSeconds > 0,
		Orphans:         m.Finalizers.orphans,
		Foreground:      m.Finalizers.foreground,
		Size:            size,
	}
}

// propagationOf also reads orphanDependents, the older way to ask, which the API server still honours.
func propagationOf(asked metav1.DeletionPropagation, orphanDependents *bool) metav1.DeletionPropagation {
	switch {
	case orphanDependents == nil:
		return asked
	case *orphanDependents:
		return metav1.DeletePropagationOrphan
	}
	return metav1.DeletePropagationBackground
}
