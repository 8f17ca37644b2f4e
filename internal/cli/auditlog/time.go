package auditlog

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"sluice.dev/sluice/internal/display"
)

// A Time is the time of an event, in one of the layouts of parseTime.
type Time struct{ time.Time }

// UnmarshalJSONFrom leaves the zero time for null or an empty string.
func (t *Time) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	token, err := decoder.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	text := token.String()
	if t.Time = parseTime(text); t.IsZero() && text != "" {
		return fmt.Errorf("%s is not a time such as 2030-03-01T18:00:00Z", display.Name(text))
	}
	return nil
}

// parseTime returns the zero time for text in no known layout. The seconds may
// have a fraction, and a time with no zone is in UTC.
func parseTime(text string) time.Time {
	for _, layout := range [...]string{
		time.RFC3339,                // the API server, Azure, Cloud Logging and aws logs tail
		"2006-01-02 15:04:05",       // CloudWatch Logs Insights and data warehouses
		"2006-01-02 15:04:05Z07:00", // a warehouse's column that has a zone
		"2006-01-02 15:04:05 UTC",   // BigQuery
		"2006-01-02T15:04:05",       // aws logs tail --format short
	} {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	return time.Time{}
}

// envelopeTimes are the fields in which the known envelopes have their time.
type envelopeTimes struct {
	Timestamp     payload `json:"timestamp"`     // milliseconds in CloudWatch, and text in Cloud Logging
	InsightsTime  payload `json:"@timestamp"`    // CloudWatch Logs Insights
	AzureTime     payload `json:"time"`          // Azure Monitor
	TimeGenerated payload `json:"TimeGenerated"` // Azure's tables
	OTLPTime      payload `json:"timeUnixNano"`
}

// envelopeTime returns the zero time if there is none in a known form. That is no
// error, because only an event that was cut short needs the time of its envelope.
func (e *envelopeTimes) envelopeTime() time.Time {
	if milliseconds, err := strconv.ParseInt(string(e.Timestamp), 10, 64); err == nil {
		return time.UnixMilli(milliseconds).UTC()
	}
	// OTLP writes zero for a time that it does not know.
	if nanoseconds, err := strconv.ParseInt(string(e.OTLPTime), 10, 64); err == nil && nanoseconds > 0 {
		return time.Unix(0, nanoseconds).UTC()
	}
	return parseTime(cmp.Or(string(e.Timestamp), string(e.InsightsTime), string(e.AzureTime), string(e.TimeGenerated)))
}
