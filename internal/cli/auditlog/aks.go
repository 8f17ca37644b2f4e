package auditlog

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An aksRow is a row of Azure's table AKSAudit or AKSAuditAdmin. Some exports give its objects as strings.
type aksRow struct {
	RowID          string  `json:"AuditId"`
	RowStage       string  `json:"Stage"`
	RowURI         string  `json:"RequestUri"`
	RowVerb        string  `json:"Verb"`
	RowReceived    Time    `json:"RequestReceivedTime"`
	RowUser        payload `json:"User"`
	RowObject      payload `json:"ObjectRef"`
	RowStatus      payload `json:"ResponseStatus"`
	RowRequest     payload `json:"RequestObject"`
	RowResponse    payload `json:"ResponseObject"`
	RowAnnotations payload `json:"Annotations"`
}

func (r *reader) acceptAKS(row *aksRow) error {
	e := Event{AuditID: row.RowID, Stage: row.RowStage, URI: row.RowURI, Verb: row.RowVerb, Received: row.RowReceived}
	for _, err := range [...]error{
		decodeColumn("User", row.RowUser, &e.User), decodeColumn("ObjectRef", row.RowObject, &e.Object),
		decodeColumn("ResponseStatus", row.RowStatus, &e.Status), decodeColumn("Annotations", row.RowAnnotations, &e.Annotations),
	} {
		if err != nil {
			r.stopError = err
			return err
		}
	}
	if !e.isComplete() || row.RowUser == nil || row.RowObject == nil && row.RowURI == "" {
		r.stopError = errors.New("this row of AKSAudit lacks Stage, RequestReceivedTime, User or ObjectRef: export every column")
		return r.stopError
	}
	object := func(column payload) jsontext.Value {
		if bytes.Equal(column, []byte("skipped-too-big-size-object")) {
			e.Annotations.Truncated = "true"
			return nil
		}
		return jsontext.Value(column)
	}
	e.RequestObject, e.ResponseObject = object(row.RowRequest), object(row.RowResponse)
	r.gaps.AKSTable++
	return r.emit(&e)
}

func decodeColumn[T user | reference | status | annotations](name string, column payload, into *T) error {
	if len(column) == 0 || string(column) == "None" { // which is how the az command prints null
		return nil
	}
	if err := json.Unmarshal(column, into, lenient()); err != nil {
		return fmt.Errorf("the column %s: %w", name, describeTypeError(err))
	}
	return nil
}
