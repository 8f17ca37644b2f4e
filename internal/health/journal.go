package health

import (
	"cmp"
	"encoding/json"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// journalKey holds what all replicas of Sluice 0.2.0 knew together.
const journalKey = "journal.json"

// decodeJournal reads that journal as the record of a replica that has stopped.
func decodeJournal(text string) Record {
	var journal struct {
		Faults map[Cause]struct {
			Message  string      `json:"message"`
			Count    int64       `json:"count"`
			After    time.Time   `json:"after"`
			Policies []types.UID `json:"policies"`
			Happened time.Time   `json:"happened"`
			Last     time.Time   `json:"last"`
		} `json:"faults"`
		Counts      string          `json:"counts"`
		CountsSince time.Time       `json:"countsSince"`
		FailedOpen  map[int64]int64 `json:"failedOpen"`
	}
	r := Record{ID: journalKey, Stopped: true}
	if json.Unmarshal([]byte(text), &journal) != nil {
		return r
	}
	r.Epoch = Dated{journal.Counts, journal.CountsSince}
	r.FailedOpen.Calls = map[int64]int64{} // the journal leaves out an API server whose count is zero
	maps.Copy(r.FailedOpen.Calls, journal.FailedOpen)
	for cause, f := range journal.Faults {
		r.Faults = append(r.Faults, Fault{Cause: cause, Policies: f.Policies, At: cmp.Or(f.Happened, f.Last), Count: f.Count, After: f.After, Text: f.Message})
	}
	return r
}
