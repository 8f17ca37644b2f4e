// Package auditlog reads the writes in an API server's audit logs, as the server
// writes them or as a cloud or a collector exports them.
//
// Read tells JSON, CSV and lines of text apart by how a log starts. It streams, so its
// memory does not grow with the log. In JSON, a record's own fields show whether it is
// an event, an envelope around one event, or a batch of further records.
package auditlog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxEventSize = 64 << 20
	maxUserSize  = 16 << 10
)

// A CutOffError means that a log ends inside an event. All before it has been read.
type CutOffError struct{ Line int }

func (e *CutOffError) Error() string { return fmt.Sprintf("line %d is cut off", e.Line) }

// Gaps counts what logs lacked.
type Gaps struct {
	// Trimmed are events that were cut short, but that still say who wrote what and when.
	// Lost are those that do not, and so were left out.
	Trimmed, Lost int
	// Foreign are the entries of other logs, such as the scheduler's, in the same export.
	Foreign int
	// GKE and AKSTable are the events in two formats that lack some fields.
	GKE, AKSTable int
	// Partial is set if an export says that it is only one page of a longer result.
	Partial bool
}

type reader struct {
	input  countingReader
	visit  func(*Event) error
	gaps   *Gaps
	events int

	// stopError is the reader's own reason to stop. It is kept here, because the JSON
	// decoder would wrap it in a long message of its own.
	stopError error

	// records are reused. There is one for each level of nesting that is open.
	records []*record
	depth   int
}

// Read calls visit with each event of a log, which may be gzipped, and adds to
// gaps. It reuses the Event, and stops at visit's first error.
func Read(log io.Reader, gaps *Gaps, visit func(*Event) error) error {
	buffered := bufio.NewReaderSize(log, 64<<10)
	if log = buffered; isGzip(buffered) {
		var err error
		if log, err = gzip.NewReader(buffered); err != nil {
			return err
		}
	}
	text := bufio.NewReaderSize(transform.NewReader(log, unicode.BOMOverride(transform.Nop)), 64<<10)
	r := &reader{input: countingReader{reader: text}, visit: visit, gaps: gaps}

	start, err := text.Peek(text.Size())
	if len(start) == 0 && !errors.Is(err, io.EOF) {
		return err
	}
	if err != nil { // Peek has consumed the error. It must come again, after the bytes that were read.
		r.input.reader = io.MultiReader(bytes.NewReader(start), failingReader{err})
	}
	switch start := bytes.TrimSpace(start); {
	case len(start) == 0 || start[0] == '{' || start[0] == '[':
		return r.readJSON()
	case isCSV(start):
		return r.readCSV()
	}
	return r.readLines()
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }

func isGzip(r *bufio.Reader) bool {
	magic, _ := r.Peek(2) // a later read gets the error
	return string(magic) == "\x1f\x8b"
}

// emit gives a complete event to the visitor.
func (r *reader) emit(e *Event) error {
	r.events++
	if e.Annotations.Truncated == "true" {
		r.gaps.Trimmed++
	}
	if len(e.User.Name)+len(e.Impersonated.Name) > maxUserSize {
		r.stopError = fmt.Errorf("a username may be %d KiB at most", maxUserSize>>10)
	} else {
		r.stopError = r.visit(e)
	}
	return r.stopError
}

var errTooLarge = fmt.Errorf("an event may be %d MiB at most", maxEventSize>>20)

// A countingReader counts lines, and bounds what is read for one event.
type countingReader struct {
	reader            io.Reader
	lines, sinceEvent int
}

func (m *countingReader) Read(p []byte) (int, error) {
	if m.sinceEvent > maxEventSize {
		return 0, errTooLarge
	}
	n, err := m.reader.Read(p)
	m.lines += bytes.Count(p[:n], []byte("\n"))
	m.sinceEvent += n
	return n, err
}
