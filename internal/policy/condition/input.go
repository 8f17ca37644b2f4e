package condition

import (
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"
)

// A Review is the JSON that conditions read. Its objects are never copied.
type Review struct {
	// Request is an AdmissionRequest. Its own objects are not used, and where one
	// has been cut out, RequestEnd is the JSON that follows the cut.
	Request, RequestEnd []byte
	// Object and OldObject are empty where the operation has none.
	Object, OldObject []byte
	// ObjectUnknown and OldObjectUnknown mark one that is empty because it is not at hand.
	ObjectUnknown, OldObjectUnknown bool
}

// An Input is the variables of one write. It decodes only what a condition reads,
// and only once for all policies. It is not safe for concurrent use.
type Input struct {
	reader                     reader
	request, object, oldObject node

	namespace       string
	namespaceLabels map[string]string
}

// NewInput returns the input for a write to a namespace, which is "" for a cluster-scoped one.
func NewInput(review Review, namespace string, labels map[string]string) *Input {
	if review.RequestEnd != nil {
		review.Request = slices.Concat(review.Request, review.RequestEnd)
	}
	return &Input{
		request: node{json: review.Request}, object: objectNode(review.Object, review.ObjectUnknown), oldObject: objectNode(review.OldObject, review.OldObjectUnknown),
		namespace: namespace, namespaceLabels: labels,
	}
}

func objectNode(json []byte, unknown bool) node {
	switch {
	case unknown:
		return node{value: types.WrapErr(ErrNoObject)}
	case len(json) == 0:
		return node{value: types.NullValue}
	}
	return node{json: json}
}

// ResolveName implements interpreter.Activation.
func (in *Input) ResolveName(name string) (any, bool) {
	switch {
	case name == "object":
		return in.reader.NativeToValue(&in.object), true
	case name == "oldObject":
		return in.reader.NativeToValue(&in.oldObject), true
	case name == "request":
		return in.reader.NativeToValue(&in.request), true
	case name != "namespaceObject":
		return nil, false
	case in.namespace == "":
		return types.NullValue, true
	}
	return map[string]any{"metadata": map[string]any{"name": in.namespace, "labels": in.namespaceLabels}}, true
}

// Parent implements interpreter.Activation.
func (*Input) Parent() interpreter.Activation { return nil }
