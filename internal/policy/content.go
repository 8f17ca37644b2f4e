package policy

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	admissionreview "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"sluice.dev/sluice/internal/policy/condition"
)

// Content is the JSON of a write, for the few policies that read more than its
// metadata. It may be part of a buffer that is reused once the write is decided.
type Content struct {
	condition.Review
	// Extra is userInfo.extra, or empty if there is none.
	Extra []byte

	// ReadLabels is set if the labels of the write's objects are only in their JSON.
	ReadLabels func(object []byte) labels.Labels
	// ReadOwner is set while the owner of the write's Object is only in its JSON.
	ReadOwner func(object []byte) Owner

	// Each of these is made for the first policy that needs it.
	labels, oldLabels labels.Labels
	input             *condition.Input
	deleted           *Deleted
	hasDeleted        bool // set by SetDeleted
}

// lenient accepts whatever the API server does.
func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// userExtra returns the values of a key with commas between them, or "" if the user has
// no such key. It decodes no other key, because there can be very many.
func (c *Content) userExtra(key string) string {
	dec := jsontext.NewDecoder(bytes.NewBuffer(c.Extra), lenient())
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() == '"' {
		name, _ := dec.ReadToken() // after an error, the next read fails too
		isWanted := name.String() == key
		var value jsontext.Value
		if value, err = dec.ReadValue(); isWanted {
			var values []string
			_ = json.Unmarshal(value, &values, lenient()) // the API server sends only lists of strings
			return strings.Join(values, ",")
		}
	}
	return ""
}

func (c *compiler) conditions(path *field.Path) *condition.Set {
	if len(c.policy.Spec.MatchConditions) == 0 {
		return nil
	}
	set := &condition.Set{}
	for i, m := range c.policy.Spec.MatchConditions {
		if err := set.Add(m.Name, m.Expression); err != nil {
			c.fail(fmt.Errorf("%s: %w", path.Index(i).Child("expression"), err))
		}
	}
	return set
}

func (p *Policy) meetsConditions(w *Write, labelsOf NamespaceLabels) (bool, error) {
	if w.Content.input == nil {
		var namespaceLabels map[string]string
		if namespace := w.TargetNamespace(); namespace != "" {
			namespaceLabels = labelsOf(namespace)
		}
		review := w.Content.Review
		if review.Request == nil {
			review.Request = requestOf(w)
		}
		w.Content.input = condition.NewInput(review, w.TargetNamespace(), namespaceLabels)
	}
	return p.conditions.Match(w.Content.input)
}

// requestOf makes the AdmissionRequest of a write that did not come in a review, as far as it is known.
func requestOf(w *Write) []byte {
	resource := metav1.GroupVersionResource{Group: w.Resource.Group, Resource: w.Resource.Name}
	request := admissionreview.AdmissionRequest{
		Resource: resource, RequestResource: &resource, SubResource: w.Resource.Subresource, RequestSubResource: w.Resource.Subresource,
		Name: w.Name, Namespace: w.Namespace, Operation: admissionreview.Operation(w.Operation), DryRun: &w.DryRun,
		UserInfo: authenticationv1.UserInfo{Username: w.User, Groups: w.Groups},
	}
	_ = json.Unmarshal(w.Content.Extra, &request.UserInfo.Extra)
	text, _ := json.Marshal(&request, jsontext.AllowInvalidUTF8(true)) // a request always encodes
	return text
}
