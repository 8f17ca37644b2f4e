package webhook

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/policy"
)

func readLabels(object []byte) map[string]string {
	return metadataField[map[string]string](object, "labels")
}

func readOwner(object []byte) policy.Owner {
	return policy.ControllerOf(metadataField[[]metav1.OwnerReference](object, "ownerReferences"))
}

// metadataField reads an object only as far as one field of its metadata. The API
// server has validated that, so there is no error that a client could cause.
func metadataField[Value any](object []byte, name string) (value Value) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(object), lenient())
	if seek(dec, "metadata") && seek(dec, name) {
		// Decoding straight from dec would allocate a 4 kB cache of strings. Unmarshal takes one from a pool.
		raw, _ := dec.ReadValue()
		_ = json.Unmarshal(raw, &value, lenient())
	}
	return value
}

// seek enters the next value, and stops before its field of a name. It reports false if there is none.
func seek(dec *jsontext.Decoder, name string) bool {
	if start, err := dec.ReadToken(); err != nil || start.Kind() != '{' {
		return false
	}
	for dec.PeekKind() == '"' {
		if field, err := dec.ReadToken(); err != nil || field.String() == name {
			return err == nil
		}
		if _, err := dec.ReadValue(); err != nil {
			return false
		}
	}
	return false
}
