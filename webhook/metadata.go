package webhook

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice.dev/sluice/internal/policy"
)

func readOwner(object []byte) policy.Owner {
	var owner controller
	_ = json.Unmarshal(metadataField(object, "ownerReferences"), &owner, lenient()) // it fails if there is no such field
	return policy.Owner(owner)
}

// metadataField reads an object only as far as one field of its metadata, and returns
// the part of the object that is the field's value, or nil. The API server has validated
// the metadata, so there is no error that a client could cause.
func metadataField(object []byte, name string) []byte {
	dec := jsontext.NewDecoder(bytes.NewBuffer(object), lenient())
	if !seek(dec, "metadata") || !seek(dec, name) {
		return nil
	}
	value, err := dec.ReadValue()
	if err != nil {
		return nil
	}
	end := int(dec.InputOffset())
	return object[end-len(value) : end]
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
