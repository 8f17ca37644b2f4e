// Package live is how the command line asks a running Sluice for its figures.
//
// A question is the dry run of a create, so it travels through the API server under
// RBAC and stores nothing. Only Sluice's entry for questions matches its label, and
// the answer comes back in a warning. What a client may create sets what it may see:
// a ConfigMap asks about its own namespace, and a RateLimitGrant about the whole cluster.
// So does the eviction of NoPod, which is for a role that may change nothing.
package live

import (
	"encoding/json"
	"slices"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
)

// Key is the label that marks a question, and the annotation that holds it as JSON.
const Key = "sluice.dev/question"

// NoPod is a name that no pod can have. It is asked about in Sluice's own namespace.
const NoPod = "sluice:question"

// A Question asks for one page of budgets, or of the history.
type Question struct {
	// Flows asks for the sums of the last hour's writes.
	Flows *Flows `json:"flows,omitempty"`
	// Demands asks for the most that each policy was asked for.
	Demands bool `json:"demands,omitempty"`
	// Unsaved asks for the history that is not saved yet.
	Unsaved bool `json:"unsaved,omitempty"`

	// Write asks for the budgets that a write would be charged to, and not for those in use.
	Write *Write `json:"write,omitempty"`
	// Throttled leaves out the budgets that have not lately been over their limit or held a write.
	Throttled bool `json:"throttled,omitempty"`
	// Writer asks only whether Sluice has seen this user, which is answered in Seen.
	Writer string `json:"writer,omitempty"`
	// Namespace lets a client who may see every namespace ask as if it could see only this one.
	Namespace string `json:"namespace,omitempty"`
	// After is the Next of the page before. Any replica can go on from it.
	After string `json:"after,omitempty"`
}

// Flows says how to sum up writes, and which of the sums to give.
type Flows struct {
	By history.Fields `json:"by"`
	// Namespace leaves out the writes to any other.
	Namespace string `json:"namespace,omitempty"`
	// Limit is how many of the heaviest to give.
	Limit int `json:"limit"`
}

// Answer returns the heaviest sums of some flows.
func (q *Flows) Answer(flows []history.Flow, watched history.Intervals) *Traffic {
	t := &Traffic{WatchedSeconds: int(watched.Length() / time.Second), Until: watched.End()}
	if q.Namespace != "" {
		flows = slices.DeleteFunc(slices.Clone(flows), func(f history.Flow) bool {
			t.MayLack = t.MayLack || f.Namespace == history.Others
			return f.Namespace != q.Namespace
		})
	}
	sums := history.Sum(flows, q.By.Of)
	t.Total, t.Count = history.Total(sums), len(sums)
	history.SortBy(sums, history.Weight(t.Total))
	t.Flows = sums[:max(0, min(len(sums), q.Limit))]
	return t
}

// A Write is one that a client asks about.
type Write struct {
	// User is empty for whoever asks.
	User   string          `json:"user,omitempty"`
	Groups []string        `json:"groups,omitempty"`
	Extra  json.RawMessage `json:"extra,omitempty"`

	Operation   v1alpha1.Operation `json:"operation"`
	Group       string             `json:"group,omitempty"`
	Resource    string             `json:"resource"`
	Subresource string             `json:"subresource,omitempty"`
	Namespace   string             `json:"namespace,omitempty"`
	Name        string             `json:"name,omitempty"`

	Labels    map[string]string `json:"labels,omitempty"`
	OwnerKind string            `json:"ownerKind,omitempty"`
	OwnerName string            `json:"ownerName,omitempty"`
	// Size is that of the object in bytes, or zero if it is not known.
	Size int `json:"size,omitempty"`
	// Deleted is set for the delete of an object that is known.
	Deleted *policy.Deleted `json:"deleted,omitempty"`
}
