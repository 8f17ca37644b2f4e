package webhook

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice.dev/sluice/internal/policy"
)

func readOwner(object []byte) policy.Owner {
	m, _ := readMetadata(object) // there is no error that a client could cause
	return policy.Owner(m.Controller)
}

// readMetadata reads an object only as far as the end of its metadata. It stops early at the managed fields, which are
// most of that, if they are last. The API server writes either the fields of a Go type, in which they are, or a map
// in the order of the alphabet, in which they come before the UID.
func readMetadata(object []byte) (m metadata, ok bool) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(object), lenient())
	if !seek(dec, "metadata") {
		return m, false
	}
	err := forEachField(dec, func(name []byte) (err error) {
		switch string(name) {
		case "name":
			m.Name, err = readText(dec)
		case "uid":
			m.UID, err = readText(dec)
		case "resourceVersion":
			m.ResourceVersion, err = readText(dec)
		case "deletionTimestamp":
			m.DeletionTimestamp, err = readText(dec)
		case "deletionGracePeriodSeconds":
			var seconds int64
			err = json.UnmarshalDecode(dec, &seconds)
			m.DeletionGracePeriodSeconds = seconds
		case "finalizers":
			err = m.Finalizers.UnmarshalJSONFrom(dec)
		case "ownerReferences":
			err = m.Controller.UnmarshalJSONFrom(dec)
		case "managedFields":
			if m.UID != "" {
				return io.EOF
			}
			fallthrough
		default:
			_, err = dec.ReadValue()
		}
		return err
	})
	return m, err == nil || errors.Is(err, io.EOF)
}

// forEachField reads an object or a null. It calls read for each field, which must consume its value.
func forEachField(dec *jsontext.Decoder, read func(name []byte) error) error {
	switch start, err := dec.ReadToken(); {
	case err != nil || start.Kind() == 'n':
		return err
	case start.Kind() != '{':
		return errors.New("not an object")
	}
	for dec.PeekKind() != '}' {
		quoted, err := dec.ReadValue()
		if err != nil {
			return err
		}
		name, _ := cutString(quoted)
		if err := read(name); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

// readText is json.UnmarshalDecode for a string. That would give each new decoder a cache of 4 KiB.
func readText(dec *jsontext.Decoder) (string, error) {
	value, err := dec.ReadValue()
	if err != nil {
		return "", err
	}
	text, _ := cutString(value)
	return string(text), nil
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
