package condition

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// Decoding a whole object could take a hundred times its size in memory. So each
// level is decoded when a condition first reads it, within these bounds for each policy.
const (
	maxEntries = 10_000
	// Each level that is read scans its JSON again.
	scansPerByte, extraScanBytes, maxScanBytes = 8, 1 << 20, 48 << 20
)

// A node is a JSON value, and what CEL sees of it once it has been read.
type node struct {
	json  []byte
	value ref.Val
}

// A reader is a types.Adapter for nodes.
type reader struct {
	entriesLeft, bytesLeft int
	// exhausted is needed beside the error, because a comparison of two values drops an error within them.
	exhausted bool
}

// allow gives the reader the bounds for one policy, on a write of some size.
func (r *reader) allow(size int) {
	r.entriesLeft, r.bytesLeft = maxEntries, min(maxScanBytes, scansPerByte*size+extraScanBytes)
}

func (r *reader) NativeToValue(native any) ref.Val {
	n, ok := native.(*node)
	if !ok {
		return types.DefaultTypeAdapter.NativeToValue(native)
	}
	if n.value == nil {
		value, err := r.read(n.json)
		if err != nil {
			r.exhausted = r.exhausted || errors.Is(err, ErrTooCostly)
			return types.WrapErr(err)
		}
		n.value = value
	}
	return n.value
}

func (r *reader) read(json []byte) (ref.Val, error) {
	r.bytesLeft -= len(json)
	if r.bytesLeft < 0 {
		return nil, ErrTooCostly
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(json), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return r.readObject(decoder, json)
	case '[':
		return r.readList(decoder, json)
	case '"':
		return types.String(token.String()), nil
	case 't', 'f':
		return types.Bool(token.Bool()), nil
	case '0':
		if whole, err := strconv.ParseInt(token.String(), 10, 64); err == nil {
			return types.Int(whole), nil
		}
		number, err := strconv.ParseFloat(token.String(), 64)
		return types.Double(number), err
	}
	return types.NullValue, nil
}

func (r *reader) readObject(decoder *jsontext.Decoder, json []byte) (ref.Val, error) {
	fields := map[string]any{}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		if fields[name], err = r.skip(decoder, json); err != nil {
			return nil, err
		}
	}
	return types.NewStringInterfaceMap(r, fields), nil
}

func (r *reader) readList(decoder *jsontext.Decoder, json []byte) (ref.Val, error) {
	var items []any
	for decoder.PeekKind() != ']' {
		item, err := r.skip(decoder, json)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return types.NewDynamicList(r, items), nil
}

// skip passes over a value, and returns it unread.
func (r *reader) skip(decoder *jsontext.Decoder, json []byte) (*node, error) {
	r.entriesLeft--
	if r.entriesLeft < 0 {
		return nil, ErrTooCostly
	}
	value, err := decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(decoder.InputOffset())
	return &node{json: json[end-len(value) : end]}, nil
}
