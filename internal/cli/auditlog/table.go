package auditlog

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A row is the result of a query, made into the JSON object that other exports have.
type row []byte

func (w row) with(column string, value []byte) row {
	separator := byte(',')
	if len(w) == 0 {
		separator = '{'
	}
	return append(append(appendString(append(w, separator), column), ':'), value...)
}

func (r *reader) acceptRow(w row) error {
	r.input.sinceEvent = 0
	if len(w) == 0 {
		return nil
	}
	err := r.readValue(jsontext.NewDecoder(bytes.NewBuffer(append(w, '}')), lenient()))
	if err != nil && r.stopError == nil {
		r.stopError = describeTypeError(err)
	}
	return r.stopError
}

// readInsightsRow reads a result of CloudWatch Logs Insights, which is a list of fields.
func (r *reader) readInsightsRow(_ *record, decoder *jsontext.Decoder) error {
	var w row
	if err := eachItem(decoder, func() error {
		var field struct {
			Name  string         `json:"field"`
			Value jsontext.Value `json:"value"`
		}
		err := json.UnmarshalDecode(decoder, &field)
		if len(field.Value) > 0 {
			w = w.with(field.Name, field.Value)
		}
		return err
	}); err != nil {
		return err
	}
	return r.acceptRow(w)
}

// readAzureRow reads a row from Azure's query API, which has a value for each column of its table.
func (r *reader) readAzureRow(table *record, decoder *jsontext.Decoder) error {
	var w row
	columns := table.Columns
	if err := eachItem(decoder, func() error {
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if len(columns) == 0 {
			r.stopError = errors.New("this row has more values than the columns that come before it")
			return r.stopError
		}
		w, columns = w.with(columns[0].Name, value), columns[1:]
		return nil
	}); err != nil {
		return err
	}
	return r.acceptRow(w)
}

// isCSV reports whether a log starts with a header that names a column of events.
func isCSV(start []byte) bool {
	header, _ := csv.NewReader(bytes.NewReader(start)).Read() // text that is not CSV has no such column
	return slices.ContainsFunc(header, func(column string) bool {
		return slices.Contains([]string{"@message", "message", "log_s", "Verb"}, column)
	})
}

// readCSV reads what the consoles of AWS and Azure download.
func (r *reader) readCSV() error {
	table := csv.NewReader(&r.input)
	header, err := table.Read()
	for err == nil {
		var cells []string
		if cells, err = table.Read(); err != nil {
			break
		}
		var w row
		for i, cell := range cells {
			w = w.with(strings.TrimSuffix(header[i], " [UTC]"), appendString(nil, cell))
		}
		if err := r.acceptRow(w); err != nil {
			line, _ := table.FieldPos(0)
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
