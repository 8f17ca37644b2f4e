package live

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/history"
)

// Usage is an answer, or one page of it.
type Usage struct {
	// Since is when the replica that answered began to count.
	Since time.Time `json:"since"`
	// Omitted is how many budgets Sluice has had no room to follow, since then.
	Omitted int `json:"omitted"`
	// Caveat says in a sentence why the figures may be too low, if they may.
	Caveat  string   `json:"caveat,omitempty"`
	Budgets []Budget `json:"budgets"`

	// Traffic answers a question about Flows, and History one about Demands or what is Unsaved.
	Traffic *Traffic         `json:"traffic,omitempty"`
	History *history.History `json:"history,omitempty"`
	// HistoryProblem says in a sentence why the history is not being saved, if it is not.
	HistoryProblem string `json:"historyProblem,omitempty"`

	// Seen answers a question about a Writer.
	Seen bool `json:"seen,omitempty"`

	// Next is set unless this is the last page.
	Next string `json:"next,omitempty"`
	// Refusal says why the question is not answered.
	Refusal string `json:"refusal,omitempty"`
	// Busy marks a Refusal after which the client should wait a moment, and ask again.
	Busy bool `json:"busy,omitempty"`
}

// Add adds the next page, which another replica may have answered.
func (u *Usage) Add(page *Usage) {
	u.Budgets, u.Omitted, u.Caveat = append(u.Budgets, page.Budgets...), max(u.Omitted, page.Omitted), cmp.Or(u.Caveat, page.Caveat)
	if page.Since.After(u.Since) {
		u.Since = page.Since
	}
	if u.History != nil && page.History != nil {
		u.History.Demands = append(u.History.Demands, page.History.Demands...)
	}
	if u.Traffic != nil && page.Traffic != nil {
		for _, f := range page.Traffic.Flows {
			if !slices.ContainsFunc(u.Traffic.Flows, func(listed history.Flow) bool { return listed.Key == f.Key }) {
				u.Traffic.Flows = append(u.Traffic.Flows, f)
			}
		}
	}
}

// Notes returns the sentences that say what is wrong with the figures.
func (u *Usage) Notes() []string {
	return slices.DeleteFunc([]string{u.Caveat, u.HistoryProblem}, func(note string) bool { return note == "" })
}

// Traffic is the writes of about the last hour.
type Traffic struct {
	// WatchedSeconds is for how much of that time Sluice has counted, and Until is when that ended.
	WatchedSeconds int       `json:"watchedSeconds"`
	Until          time.Time `json:"until,omitzero"`
	// Flows has the heaviest first. Count and Total include those that are left out.
	Flows []history.Flow `json:"flows"`
	Count int            `json:"count"`
	Total history.Counts `json:"total"`
	// MayLack is set if a namespace was asked about, and some writes have lost the name of theirs.
	MayLack bool `json:"mayLack,omitempty"`
}

// A Budget is one budget of one policy. Its amounts are in requests or losses, or in KiB if InBytes.
type Budget struct {
	// Policy is namespace/name, or the name of a cluster policy.
	Policy    string             `json:"policy"`
	Mode      v1alpha1.Mode      `json:"mode"`
	Algorithm v1alpha1.Algorithm `json:"algorithm"`
	InBytes   bool               `json:"inBytes,omitempty"`
	Limit     int                `json:"limit"`
	Burst     int                `json:"burst,omitempty"`
	Period    string             `json:"period"`
	Override  string             `json:"override,omitempty"`
	Message   string             `json:"message,omitempty"`

	// Budget says in words whose it is. User and Namespace are set if per names them.
	Budget    string `json:"budget"`
	User      string `json:"user,omitempty"`
	Namespace string `json:"namespace,omitempty"`

	Left          int     `json:"left"`
	FullInSeconds float64 `json:"fullInSeconds"`
	// WaitSeconds is how long a write would have to wait, or -1 if waiting will not help.
	WaitSeconds float64 `json:"waitSeconds"`
	LockedOut   bool    `json:"shut,omitempty"`

	// Cost is what a delete that is asked about would cost in Losses, and Why says why.
	Cost int    `json:"cost,omitempty"`
	Why  string `json:"why,omitempty"`

	// DependsOnContent marks a policy that matches a Write only if its conditions hold.
	DependsOnContent bool `json:"dependsOnContent,omitempty"`
	// Hidden marks a budget that the client has named by a label, and that may be another tenant's.
	// What is left of it is then left out.
	Hidden bool `json:"hidden,omitempty"`
	// Spans marks a budget that other namespaces share, for a client who may see only its
	// own. The figures below are then left out.
	Spans bool `json:"spans,omitempty"`

	// Rate is what has passed in the last period, and Peak the most in any one period of the last seven days.
	Rate int `json:"rate"`
	Peak int `json:"peak"`
	// Over and HeldSeconds add up, since the budget was last idle for an hour, the
	// requests that were over the limit and the time for which writes were held.
	Over        int     `json:"over"`
	HeldSeconds float64 `json:"heldSeconds"`
	// Writers are the chief writers of a budget that users share, with the busiest first.
	Writers []Writer `json:"writers,omitempty"`
}

// A Writer is one user's part in a Budget, over the same time as Over. It may be too low, but not too high.
type Writer struct {
	User        string  `json:"user"`
	Amount      int     `json:"amount"`
	HeldSeconds float64 `json:"heldSeconds"`
}

// Amount words one of the budget's amounts.
func (b *Budget) Amount(n int) string {
	switch {
	case !b.InBytes:
		return strconv.Itoa(n)
	case n >= 10<<10 || n%1024 == 0 && n > 0:
		return strconv.Itoa((n+512)>>10) + " MiB"
	}
	return strconv.Itoa(n) + " KiB"
}

// Wait words WaitSeconds, and is empty if a write would pass.
func (b *Budget) Wait() string {
	switch {
	case b.WaitSeconds < 0 && b.LockedOut:
		return "until reset"
	case b.WaitSeconds < 0:
		return "for ever"
	case b.WaitSeconds == 0:
		return ""
	}
	return Seconds(b.WaitSeconds)
}

// Seconds words a time, rounded up to a second.
func Seconds(seconds float64) string {
	return display.Duration(time.Duration(math.Ceil(seconds)) * time.Second)
}
