package storageguard

import (
	"sort"
	"time"
)

// A series adds up amounts, and can tell how much has come lately.
type series struct {
	total float64
	marks []mark // with the oldest first
}

// A mark stands for what is added up to its end. It holds the total from before that.
type mark struct {
	end    time.Time
	before float64
}

// add remembers the time of an amount to within a grain, for a little over a compactionDelay.
func (s *series) add(now time.Time, grain time.Duration, amount float64) {
	if n := len(s.marks); n == 0 || now.After(s.marks[n-1].end) {
		s.marks = append(s.marks[s.index(now.Add(-compactionDelay-time.Minute)):], mark{now.Add(grain), s.total})
	}
	s.total += amount
}

// since may include up to a grain from before the time.
func (s *series) since(t time.Time) float64 {
	if i := s.index(t); i < len(s.marks) {
		return s.total - s.marks[i].before
	}
	return 0
}

func (s *series) before(t time.Time) float64 { return s.total - s.since(t) }

func (s *series) index(t time.Time) int {
	return sort.Search(len(s.marks), func(i int) bool { return !s.marks[i].end.Before(t) })
}

// A lagging is a figure that the API server reports late, with what has been added since.
type lagging struct {
	reported, unreported float64
	added                series
}

func (l *lagging) value() float64 { return l.reported + l.unreported }

func (l *lagging) add(now time.Time, amount float64) {
	l.unreported = max(0, l.unreported+amount)
	l.added.add(now, coarseGrain, max(0, amount))
}

// report takes in a new figure. What it still lacks after reportDelay was never stored, or is gone again.
func (l *lagging) report(at time.Time, figure float64) {
	l.unreported = min(max(0, l.unreported-max(0, figure-l.reported)), l.added.since(at.Add(-reportDelay)))
	l.reported = figure
}
