package history

import (
	"cmp"
	"slices"
	"time"
)

// maxIntervals is far more than a replica's restarts make in 14 days.
const maxIntervals = 512

// An Interval is a stretch of time.
type Interval struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Intervals neither overlap nor touch, and have the oldest first.
type Intervals []Interval

// With returns the union. If that has too many intervals, it leaves out the shortest.
func (in Intervals) With(more ...Interval) (union Intervals) {
	all := slices.Concat(in, more)
	slices.SortFunc(all, byStart)
	for _, next := range all {
		if n := len(union); n == 0 || next.From.After(union[n-1].To) {
			union = append(union, next)
		} else if next.To.After(union[n-1].To) {
			union[n-1].To = next.To
		}
	}
	return union.Longest(maxIntervals)
}

// Longest returns at most so many of the intervals.
func (in Intervals) Longest(most int) Intervals {
	if len(in) <= most {
		return in
	}
	sorted := slices.SortedStableFunc(slices.Values(in), func(a, b Interval) int { return cmp.Compare(b.To.Sub(b.From), a.To.Sub(a.From)) })
	return slices.SortedFunc(slices.Values(sorted[:most]), byStart)
}

func byStart(a, b Interval) int { return a.From.Compare(b.From) }

// Since returns what comes after a time.
func (in Intervals) Since(from time.Time) (later Intervals) {
	for _, i := range in {
		if i.From.Before(from) {
			i.From = from
		}
		if i.To.After(i.From) {
			later = append(later, i)
		}
	}
	return later
}

// Length adds up the intervals.
func (in Intervals) Length() (length time.Duration) {
	for _, i := range in {
		length += i.To.Sub(i.From)
	}
	return length
}

// Between returns how much of the time from one instant to another is covered.
func (in Intervals) Between(from, to time.Time) time.Duration {
	return in.Since(from).Length() - in.Since(to).Length()
}

// End returns the last instant that is covered, or the zero time.
func (in Intervals) End() time.Time {
	if len(in) == 0 {
		return time.Time{}
	}
	return in[len(in)-1].To
}
