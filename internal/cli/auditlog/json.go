package auditlog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxDepth is far more levels of lists and envelopes than any export has.
const maxDepth = 32

// lenient accepts what encoding/json, which wrote the events, may have let through.
func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// readJSON reads a log that is a series of JSON values.
func (r *reader) readJSON() error {
	decoder := jsontext.NewDecoder(&r.input, lenient())
	for {
		if err := r.readValue(decoder); err == io.EOF { //nolint:errorlint // a wrapped EOF is not a clean end
			return nil
		} else if err != nil {
			return r.explain(decoder, err)
		}
	}
}

// readValue reads an event, an envelope, the text of an event, or a list of any of these.
func (r *reader) readValue(decoder *jsontext.Decoder) error {
	switch decoder.PeekKind() {
	case '[':
		return eachItem(decoder, func() error { return r.readValue(decoder) })
	case 'n':
		return decoder.SkipValue()
	}
	record, err := r.open()
	if err != nil {
		return err
	}
	defer r.close()
	if decoder.PeekKind() == '"' && decoder.StackDepth() > 0 {
		err = json.UnmarshalDecode(decoder, &record.Message)
	} else {
		err = json.UnmarshalDecode(decoder, record)
	}
	if err != nil {
		return err
	}
	r.input.sinceEvent = 0
	return r.accept(record)
}

func eachItem(decoder *jsontext.Decoder, read func() error) error {
	if token, err := decoder.ReadToken(); err != nil {
		return err
	} else if token.Kind() != '[' {
		return errors.New("it is not a list")
	}
	for decoder.PeekKind() != ']' {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

// open returns an empty record, which is valid until close.
func (r *reader) open() (*record, error) {
	if r.depth == maxDepth {
		r.stopError = fmt.Errorf("events may be inside %d envelopes at most", maxDepth)
		return nil, r.stopError
	}
	if r.depth == len(r.records) {
		r.records = append(r.records, &record{})
	}
	record := r.records[r.depth]
	record.reset(r)
	r.depth++
	return record, nil
}

func (r *reader) close() { r.depth-- }

// explain adds the line to an error. It returns a CutOffError if the log only ends too early.
func (r *reader) explain(decoder *jsontext.Decoder, err error) error {
	unread := decoder.UnreadBuffer()
	if r.stopError == nil {
		unread = bytes.TrimLeft(unread, " \t\r\n")
	}
	line := 1 + r.input.lines - bytes.Count(unread, []byte("\n"))

	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case r.stopError != nil:
		err = r.stopError
	case errors.Is(err, errTooLarge):
		err = errTooLarge
	case errors.Is(err, io.ErrUnexpectedEOF), isSyntax && r.endsAt(decoder, syntax.ByteOffset):
		return &CutOffError{line}
	case isSyntax:
		err = fmt.Errorf("this is not valid JSON: %w", syntax.Err)
	default:
		err = describeTypeError(err)
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// describeTypeError rewords an error about JSON that is valid, but has a value of the wrong type.
func describeTypeError(err error) error {
	typeError, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case typeError.JSONPointer == "":
		return errors.New("this is not a JSON object")
	}
	return fmt.Errorf("%s is not as an API server writes it: %w", typeError.JSONPointer, cmp.Or(typeError.Err, fmt.Errorf("found a JSON %v", typeError.JSONKind)))
}

// endsAt reports whether only line breaks follow an offset, as when an editor
// has saved a log that was cut off.
func (r *reader) endsAt(decoder *jsontext.Decoder, offset int64) bool {
	const most = 1024
	unread := decoder.UnreadBuffer()
	unread = unread[min(max(0, offset-decoder.InputOffset()), int64(len(unread))):]
	more, err := io.ReadAll(io.LimitReader(r.input.reader, most))
	return err == nil && len(more) < most && len(bytes.TrimSpace(slices.Concat(unread, more))) == 0
}
