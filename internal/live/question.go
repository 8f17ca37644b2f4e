// Package live is how the command line asks a running Sluice for its figures.
//
// A question is the dry run of a create, so it travels through the API server under
// RBAC and stores nothing. Only Sluice's entry for questions matches its label, and
// the answer comes back in a warning. What a client may create sets what it may see:
// a ConfigMap asks about its own namespace, and a RateLimitGrant about the whole cluster.
package live

import (
	"encoding/json"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// Key is the label that marks a question, and the annotation that holds it as JSON.
const Key = "sluice.dev/question"

// A Question asks for one page of budgets.
type Question struct {
	// Write asks for the budgets that a write would be charged to, and not for those in use.
	Write *Write `json:"write,omitempty"`
	// Throttled leaves out the budgets that have not lately been over their limit or held a write.
	Throttled bool `json:"throttled,omitempty"`
	// Writer asks only whether Sluice has seen this user, which is answered in Seen.
	Writer string `json:"writer,omitempty"`
	// After is the Next of the page before. Any replica can go on from it.
	After string `json:"after,omitempty"`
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
