package auditlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"
)

// readLines reads a log that has text before each event, as from aws logs tail or CloudWatch's export to S3.
func (r *reader) readLines() error {
	lines := bufio.NewScanner(&r.input)
	lines.Buffer(nil, 2*maxEventSize) // The countingReader refuses a long line before this does.
	number, lost := 1, r.gaps.Lost
	for ; lines.Scan(); number++ {
		r.input.sinceEvent = 0
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		// Only the first event of a line is read, so any others would be lost in silence.
		if bytes.IndexByte(line, '\r') >= 0 {
			return fmt.Errorf("line %d has a carriage return inside it: end each line with a line feed", number)
		}
		start := max(0, bytes.IndexByte(line, '{'))
		if err := r.acceptText(line[start:], timeOf(line[:start])); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return &CutOffError{max(1, number-1)}
	case err != nil:
		return fmt.Errorf("line %d: %w", number, err)
	case r.events == 0 && r.gaps.Lost == lost:
		return errors.New("no line holds an audit event in JSON: remove any text before the JSON of an export, or give the API server --audit-log-format=json, gcloud --format=json, or az --output json")
	}
	return nil
}

// timeOf returns the time that a prefix starts with, or the zero time.
func timeOf(prefix []byte) time.Time {
	first, _, _ := bytes.Cut(prefix, []byte(" "))
	return parseTime(string(first))
}
