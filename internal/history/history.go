// Package history is what Sluice remembers of the last 14 days: who wrote what, who was
// refused, how large etcd was, and what each policy was asked for.
//
// A Recorder turns decisions into a History. Histories add up, so each replica can record
// by itself. What does not fit is folded into rows that are named Others, so that every
// sum stays exact. The package does no I/O and has no lock. No method changes what the
// slices of a History hold, so a copy of one is safe to keep.
package history

import (
	"cmp"
	"slices"
	"time"
)

const (
	// Retention is how far back a stored history goes.
	Retention = 14 * 24 * time.Hour
	// Step is the length of the newest spans, and the time between two saves.
	Step = 10 * time.Minute

	// MaxLockouts is how many of the latest lockouts a history lists.
	MaxLockouts = 256
)

// A History is what was seen in some stretches of time.
type History struct {
	// Watched is when writes were being counted. Nothing is known of any other time.
	Watched Intervals `json:"watched,omitempty"`
	// Spans has the oldest first.
	Spans    []Span    `json:"spans,omitempty"`
	Lockouts []Lockout `json:"lockouts,omitempty"`

	Demands []Demand `json:"demands,omitempty"`
	// DemandsCut is when there last was no room for the demands on some policy.
	DemandsCut time.Time `json:"demandsCut,omitzero"`

	// Parts says, by replica, which of its parts was the last to be added. So none is added twice.
	Parts map[string]PartID `json:"parts,omitempty"`
	// Saves counts how often the history has been stored.
	Saves int `json:"saves,omitempty"`
	// Replaced is when this history took the place of one that was damaged.
	Replaced time.Time `json:"replaced,omitzero"`
}

// A PartID numbers the histories that one replica has recorded, from 1.
type PartID struct {
	Number int       `json:"number"`
	End    time.Time `json:"end"`
}

// A Span is the figures of one stretch of time. It starts at a multiple of its length.
type Span struct {
	Start   time.Time `json:"start"`
	Seconds int       `json:"seconds"`
	Flows   []Flow    `json:"flows,omitempty"`
	// Storage has the most that was in use, or is nil if there was no reading.
	Storage *Storage `json:"storage,omitempty"`
}

// Length returns Seconds as a duration.
func (s *Span) Length() time.Duration { return time.Duration(s.Seconds) * time.Second }

// End returns the start of the next span.
func (s *Span) End() time.Time { return s.Start.Add(s.Length()) }

// Storage is one reading of etcd, in bytes.
type Storage struct {
	Size  int64 `json:"size"`
	Used  int64 `json:"used"`
	Quota int64 `json:"quota"`
	// Resources are the largest.
	Resources []Resource `json:"resources,omitempty"`
}

// A Resource is what etcd holds of one resource.
type Resource struct {
	Name    string `json:"name"`
	Objects int64  `json:"objects"`
	Bytes   int64  `json:"bytes"`
}

// fuller returns the reading with more in use. Either may be nil. The API server counts objects
// a minute late, so the resources are those of the reading in which they take more.
func fuller(a, b *Storage) *Storage {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	most := *b
	if a.Used > b.Used {
		most = *a
	}
	if most.Resources = b.Resources; a.resourceBytes() > b.resourceBytes() {
		most.Resources = a.Resources
	}
	return &most
}

func (s *Storage) resourceBytes() (bytes int64) {
	for _, r := range s.Resources {
		bytes += r.Bytes
	}
	return bytes
}

// A Lockout is the beginning of one.
type Lockout struct {
	At     time.Time `json:"at"`
	Policy string    `json:"policy"`
	// Budget says in words whose it is.
	Budget string `json:"budget"`
	// Predicted marks one under a policy that was not enforced.
	Predicted bool `json:"predicted,omitempty"`
}

// Add adds what another history has seen. No write may be in both.
func (h *History) Add(other *History) {
	h.Watched = h.Watched.With(other.Watched...)
	h.Spans = slices.Concat(h.Spans, other.Spans)
	h.Regroup(func(s *Span) time.Duration { return s.Length() })
	h.Demands = MergeDemands(slices.Concat(h.Demands, other.Demands), true)
	if other.DemandsCut.After(h.DemandsCut) {
		h.DemandsCut = other.DemandsCut
	}
	for _, l := range other.Lockouts {
		h.addLockout(l)
	}
}

// addLockout leaves out a lockout that another replica began at about the same time.
func (h *History) addLockout(l Lockout) {
	if slices.ContainsFunc(h.Lockouts, func(old Lockout) bool {
		return old.Policy == l.Policy && old.Budget == l.Budget && old.Predicted == l.Predicted && old.At.Sub(l.At).Abs() < 2*time.Second
	}) {
		return
	}
	all := slices.Concat(h.Lockouts, []Lockout{l})
	slices.SortStableFunc(all, func(a, b Lockout) int { return a.At.Compare(b.At) })
	h.Lockouts = all[max(0, len(all)-MaxLockouts):]
}

// Regroup makes each span at least as long as lengthOf says, and joins those that then overlap.
// Of any two lengths, one must be a multiple of the other.
func (h *History) Regroup(lengthOf func(*Span) time.Duration) {
	spans := slices.Clone(h.Spans)
	for i := range spans {
		length := max(spans[i].Length(), lengthOf(&spans[i]))
		spans[i].Start, spans[i].Seconds = spans[i].Start.Truncate(length), int(length/time.Second)
	}
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(b.Seconds, a.Seconds)) })
	h.Spans = nil
	for _, s := range spans {
		if n := len(h.Spans); n > 0 && s.Start.Before(h.Spans[n-1].End()) {
			last := &h.Spans[n-1]
			last.Flows, last.Storage = Sum(slices.Concat(last.Flows, s.Flows), wholeKey), fuller(last.Storage, s.Storage)
		} else {
			h.Spans = append(h.Spans, s)
		}
	}
}

// Since returns the history from the span that holds a time. It keeps all of the demands.
func (h History) Since(from time.Time) History {
	h.Spans = slices.DeleteFunc(slices.Clone(h.Spans), func(s Span) bool { return !s.End().After(from) })
	if len(h.Spans) > 0 && h.Spans[0].Start.Before(from) {
		from = h.Spans[0].Start
	}
	h.Watched = h.Watched.Since(from)
	h.Lockouts = slices.DeleteFunc(slices.Clone(h.Lockouts), func(l Lockout) bool { return l.At.Before(from) })
	return h
}

// Flows returns those of every span.
func (h *History) Flows() (flows []Flow) {
	for i := range h.Spans {
		flows = append(flows, h.Spans[i].Flows...)
	}
	return flows
}

// LastHour returns the history from the start of the Step that began an hour before a time.
func (h History) LastHour(now time.Time) History { return h.Since(now.Add(-time.Hour).Truncate(Step)) }

// ColumnFor returns the shortest length of a span with which some time makes a chart of at most about 80 columns.
func ColumnFor(extent time.Duration) (column time.Duration) {
	const columns = 80
	for _, column = range []time.Duration{time.Second, 5 * time.Second, time.Minute, Step, time.Hour, 6 * time.Hour, 24 * time.Hour} {
		if extent/column < columns {
			return column
		}
	}
	return (extent/column/columns + 1) * column
}
