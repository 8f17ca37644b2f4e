package auditlog

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A record is a JSON object of a log. Its fields show whether it is an event, an
// envelope around one event, or a batch of further records.
type record struct {
	Event
	aksRow
	gkeEntry
	batches
	envelopeTimes

	// These are where an envelope has its event.
	Message    payload `json:"message"`  // CloudWatch
	Insights   payload `json:"@message"` // CloudWatch Logs Insights
	Log        payload `json:"log"`      // Fluent Bit
	AzureLog   payload `json:"log_s"`    // the table AzureDiagnostics
	Properties *struct {
		Log payload `json:"log"`
	} `json:"properties"` // Azure Monitor
	Body *otlpValue `json:"body"`

	// Only the envelopes of Azure Monitor and of Cloud Logging have these.
	Category present `json:"category"`
	LogName  present `json:"logName"`

	// NextPage is CloudWatch's token for the rest of a result, and NextCLIPage that of the aws command.
	NextPage    string `json:"nextToken"`
	NextCLIPage string `json:"NextToken"`
	NextGKEPage string `json:"nextPageToken"`
}

// batches are the fields that list further records. They are read as they come,
// because a list may be far larger than the memory.
type batches struct {
	Items        batch `json:"items"`     // an EventList
	Events       batch `json:"events"`    // aws logs filter-log-events
	LogEvents    batch `json:"logEvents"` // a CloudWatch subscription
	Results      batch `json:"results"`   // aws logs get-query-results
	Records      batch `json:"records"`   // Azure Event Hubs
	Tables       batch `json:"tables"`    // Azure's query API
	Entries      batch `json:"entries"`   // Cloud Logging's API
	ResourceLogs batch `json:"resourceLogs"`
	ScopeLogs    batch `json:"scopeLogs"`
	LogRecords   batch `json:"logRecords"`

	Columns []struct {
		Name string `json:"name"`
	} `json:"columns"`
	Rows batch `json:"rows"`

	isBatch bool
}

// A batch reads its list with one of the reader's methods.
type batch struct {
	owner *record
	from  *reader
	read  func(*reader, *record, *jsontext.Decoder) error
}

func (b *batch) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if b.owner.isBatch = true; decoder.PeekKind() == 'n' {
		return decoder.SkipValue()
	}
	return eachItem(decoder, func() error { return b.read(b.from, b.owner, decoder) })
}

// present passes over a value, and notes that there was one.
type present bool

func (p *present) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*p = true
	return decoder.SkipValue()
}

// A payload is JSON that is given either as it is or inside a string. It is nil if it is absent.
type payload []byte

func (p *payload) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	switch {
	case err != nil:
		return err
	case value.Kind() == '"':
		*p, _ = jsontext.AppendUnquote(make([]byte, 0, len(value)), value) // invalid UTF-8 is replaced
	case value.Kind() != 'n':
		*p = bytes.Clone(value)
	}
	return nil
}

// reset empties a record for reuse, and keeps its buffers.
func (c *record) reset(r *reader) {
	*c = record{Event: Event{RequestObject: c.RequestObject[:0], ResponseObject: c.ResponseObject[:0]}}
	list := batch{c, r, func(r *reader, _ *record, decoder *jsontext.Decoder) error { return r.readValue(decoder) }}
	c.batches = batches{
		Items: list, Events: list, LogEvents: list, Records: list, Tables: list, Entries: list, ResourceLogs: list, ScopeLogs: list, LogRecords: list,
		Results: batch{c, r, (*reader).readInsightsRow}, Rows: batch{c, r, (*reader).readAzureRow},
	}
}

func (e *Event) isComplete() bool { return e.Stage != "" && e.Verb != "" && !e.Received.IsZero() }

// accept emits the record if it is an event, or else the event that it holds.
func (r *reader) accept(c *record) error {
	switch {
	case c.isComplete():
		return r.emit(&c.Event)
	case c.isBatch:
		r.gaps.Partial = cmp.Or(c.NextPage, c.NextCLIPage, c.NextGKEPage) != "" || r.gaps.Partial && r.depth > 1
		return nil
	case c.RowVerb != "":
		return r.acceptAKS(&c.aksRow)
	case c.Audit != nil || c.BigQueryAudit != nil:
		return r.acceptGKE(&c.gkeEntry, parseTime(string(c.Timestamp)))
	}
	if text := c.wrapped(); text != nil {
		return r.acceptText(text, c.envelopeTime())
	}
	if c.Category || c.LogName {
		r.gaps.Foreign++
		return nil
	}
	r.stopError = errors.New("this is not an audit event: it lacks stage, verb or requestReceivedTimestamp, and is not in the form of a known export")
	return r.stopError
}

// wrapped returns what an envelope holds, or nil if the record is not an envelope.
func (c *record) wrapped() []byte {
	switch {
	case c.Body != nil:
		return c.Body.text()
	case c.Properties != nil:
		return c.Properties.Log
	}
	for _, text := range [...]payload{c.AzureLog, c.Insights, c.Log, c.Message} {
		if text != nil {
			return text
		}
	}
	return nil
}

// acceptText emits the event in an envelope or a line of text. A cloud mixes in
// the lines of other logs, and cuts a long event short. The API server writes the
// event's time after its objects, so the envelope's time then stands in for it.
func (r *reader) acceptText(text []byte, envelopeTime time.Time) error {
	text = bytes.TrimSpace(text)
	if !bytes.HasPrefix(text, []byte("{")) {
		r.gaps.Foreign++
		return nil
	}
	var e Event
	err := json.UnmarshalDecode(jsontext.NewDecoder(bytes.NewBuffer(text), lenient()), &e)
	_, isTypeError := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil && e.isComplete():
		return r.emit(&e)
	case e.AuditID == "" && e.Stage == "" && !bytes.Contains(text, []byte(`:"audit.k8s.io/`)):
		r.gaps.Foreign++
		return nil
	case isTypeError:
		r.stopError = describeTypeError(err)
		return r.stopError
	}
	if e.Received.IsZero() {
		e.Received.Time = envelopeTime
	}
	if !e.isComplete() || e.Status.Code < 100 {
		r.gaps.Lost++
		return nil
	}
	e.RequestObject, e.ResponseObject, e.Annotations.Truncated = nil, nil, "true"
	return r.emit(&e)
}
