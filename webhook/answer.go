package webhook

import (
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
)

const jsonType = "application/json"

// Nearly every answer is a plain admission. It is these two texts around the UID, which saves encoding it.
const (
	admissionStart = `{"apiVersion":"` + reviewVersion + `","kind":"` + reviewKind + `","response":{"uid":`
	admissionEnd   = `,"allowed":true}}`
)

type answer struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Response   response `json:"response"`
}

type response struct {
	UID      string   `json:"uid"`
	Allowed  bool     `json:"allowed"`
	Status   status   `json:"status,omitzero"`
	Warnings []string `json:"warnings,omitempty"`

	AuditAnnotations auditAnnotations `json:"auditAnnotations,omitzero"`
}

// The API server puts the name of the webhook in front of each key.
type auditAnnotations struct {
	Refused string `json:"refused,omitempty"`
	Warned  string `json:"warned,omitempty"`
	Audited string `json:"audited,omitempty"`
}

type status struct {
	Code    int                 `json:"code"`
	Reason  metav1.StatusReason `json:"reason"`
	Message string              `json:"message"`
	Details struct {
		RetryAfterSeconds int `json:"retryAfterSeconds"`
	} `json:"details,omitzero"`
}

func responseTo(uid string, d *admission.Decision) response {
	r := response{UID: uid, Allowed: d.Refusal == nil}
	if d.Refusal != nil {
		r.Status = status{Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests, Message: d.Refusal.Message()}
		r.Status.Details.RetryAfterSeconds = int(d.RetryAfter / time.Second)
	}

	if d.Forecast != nil {
		r.Warnings = append(r.Warnings, "the real write would be refused: "+d.Forecast.Message())
	}

	var refused, warned, audited []string
	for i := range d.Charges {
		switch m := &d.Charges[i]; {
		case !m.Throttled():
		case m.Policy.Mode == v1alpha1.ModeWarn:
			warned = append(warned, m.Policy.Key())
			r.Warnings = append(r.Warnings, m.Message())
		case m.Policy.Mode == v1alpha1.ModeAudit:
			audited = append(audited, m.Policy.Key())
		default:
			refused = append(refused, m.Policy.Key())
		}
	}
	r.AuditAnnotations.Refused = strings.Join(refused, ",")
	r.AuditAnnotations.Warned = strings.Join(warned, ",")
	r.AuditAnnotations.Audited = strings.Join(audited, ",")
	return r
}

func (r *response) send(rw http.ResponseWriter) {
	rw.Header().Set("Content-Type", jsonType)
	// A write fails only when the API server has stopped waiting.
	if r.Allowed && len(r.Warnings) == 0 && r.AuditAnnotations == (auditAnnotations{}) {
		text, _ := jsontext.AppendQuote(append(make([]byte, 0, 160), admissionStart...), r.UID) // replaces invalid UTF-8
		_, _ = rw.Write(append(text, admissionEnd...))
		return
	}
	_ = json.MarshalWrite(rw, &answer{reviewVersion, reviewKind, *r}, jsontext.AllowInvalidUTF8(true))
}
