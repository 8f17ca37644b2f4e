// Package faults keeps what has lately made the count inexact, and which features
// Sluice has to do without. The status, the metrics and the Events all come from it.
package faults

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
)

const (
	// Memory is how long a fault is still shown after it is over.
	Memory = 5 * time.Minute
	// A replica with a lasting fault reports it again this often. If that stops
	// for twice as long, the replica is gone and the fault with it.
	renewal = 15 * time.Second
)

// A Fault is one episode of one cause.
type Fault struct {
	// Reason is that of the Degraded condition. Cause tells apart the faults with one reason.
	Reason string `json:"reason"`
	Cause  string `json:"cause,omitempty"`
	// Message is in the past tense, so that it stays true once the fault is over.
	Message string `json:"message"`
	// Lasting marks a fault that goes on until it is ended.
	Lasting bool `json:"lasting,omitempty"`
	// Count is the number in the message, if it has one, and After is when counting began.
	Count int64     `json:"count,omitempty"`
	After time.Time `json:"after,omitzero"`

	// Policies are those that the fault touches. None means all that were there at the time.
	Policies []types.UID `json:"policies,omitempty"`
	// Happened is set if that time was before the report.
	Happened time.Time `json:"happened,omitzero"`

	// First and Last are the times of the episode's reports. The journal sets them.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

func (f *Fault) key() string { return f.Reason + "/" + f.Cause }

// Touches reports whether the fault can have changed the counts of a policy.
func (f *Fault) Touches(uid types.UID, created time.Time) bool {
	if len(f.Policies) > 0 {
		return slices.Contains(f.Policies, uid)
	}
	// An object's time of creation is rounded down to a second.
	return f.Lasting || !created.Add(time.Second).After(cmp.Or(f.Happened, f.Last))
}

// String says when the fault was, and what it was.
func (f *Fault) String() string {
	if f.First.IsZero() {
		return f.Message
	}
	if f.Lasting {
		return "Since " + Stamp(f.First) + ": " + f.Message
	}
	return "At " + Stamp(cmp.Or(f.Happened, f.Last)) + ": " + f.Message
}

// Stamp words a time for a message.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Reasons returns the reasons that a journal holds.
func Reasons() []string {
	return []string{v1alpha1.ReasonWritesUncounted, v1alpha1.ReasonCountsLost, v1alpha1.ReasonPerReplicaCounts, v1alpha1.ReasonStoreUnavailable}
}

// Sort puts first the fault that an operator most needs to know of: any that
// goes on, then lost writes and counts, and last an outage that is over.
func Sort(faults []Fault) {
	rank := func(f *Fault) int {
		switch {
		case f.Lasting:
			return 0
		case f.Reason == v1alpha1.ReasonWritesUncounted:
			return 1
		case f.Reason == v1alpha1.ReasonCountsLost:
			return 2
		case f.Reason == v1alpha1.ReasonStoreUnavailable || f.Reason == v1alpha1.ReasonPerReplicaCounts:
			return 4
		}
		return 3
	}
	slices.SortFunc(faults, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(rank(&a), rank(&b)), cmp.Compare(a.key(), b.key()))
	})
}
