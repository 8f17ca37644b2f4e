package webhook

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/labels"
)

// A labelIndex finds an object's labels in their JSON. An object can have hundreds of
// thousands of labels, and a map of them would take over ten times the size of the object.
type labelIndex struct {
	json []byte
	// starts has the offset of each label in json, in the order of their keys.
	starts []int32
}

// readLabels returns labels that refer to the JSON of the object.
func readLabels(object []byte) labels.Labels {
	index := &labelIndex{json: metadataField(object, "labels")}
	dec := jsontext.NewDecoder(bytes.NewBuffer(index.json), lenient())
	if start, err := dec.ReadToken(); err != nil || start.Kind() != '{' {
		return index
	}
	index.starts = make([]int32, 0, bytes.Count(index.json, []byte(`":`)))
	for dec.PeekKind() == '"' {
		key, err := dec.ReadValue()
		start := int(dec.InputOffset()) - len(key)
		if err != nil || dec.SkipValue() != nil {
			break
		}
		index.starts = append(index.starts, int32(start))
	}
	slices.SortFunc(index.starts, func(a, b int32) int { return bytes.Compare(index.keyAt(a), index.keyAt(b)) })
	return index
}

func (x *labelIndex) keyAt(start int32) []byte {
	key, _ := cutString(x.json[start:])
	return key
}

// Lookup implements labels.Labels.
func (x *labelIndex) Lookup(key string) (value string, exists bool) {
	i, exists := slices.BinarySearchFunc(x.starts, []byte(key), func(start int32, key []byte) int { return bytes.Compare(x.keyAt(start), key) })
	if !exists {
		return "", false
	}
	_, rest := cutString(x.json[x.starts[i]:])
	text, _ := cutString(bytes.TrimLeft(rest, beforeValue))
	return string(text), true
}

// Has implements labels.Labels.
func (x *labelIndex) Has(key string) bool {
	_, exists := x.Lookup(key)
	return exists
}

// Get implements labels.Labels.
func (x *labelIndex) Get(key string) string {
	value, _ := x.Lookup(key)
	return value
}

// cutString returns the text of the string that some valid JSON starts with, and the JSON
// after it. The text is empty if the JSON starts with another kind of value.
func cutString(json []byte) (text, rest []byte) {
	if json[0] != '"' {
		return nil, json
	}
	end, escaped := 1, false
	for ; json[end] != '"'; end++ {
		if json[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	text, rest = json[1:end], json[end+1:]
	if escaped {
		text, _ = jsontext.AppendUnquote(nil, json[:end+1]) // it replaces invalid UTF-8
	}
	return text, rest
}
