package faults

import (
	"maps"
	"slices"
	"sync"

	"github.com/go-logr/logr"
)

// A Feature is something that Sluice can work without.
type Feature string

// The features.
const (
	FeatureCheckpoint  Feature = "checkpoint"
	FeatureJournal     Feature = "journal"
	FeatureQuestions   Feature = "live figures"
	FeatureGrants      Feature = "grants"
	FeatureEveryServer Feature = "list of API servers"
	// FeatureUncounted is the API servers' count of the calls that Sluice did not answer.
	FeatureUncounted Feature = "count of unanswered calls"
	// FeatureSafeStore is a shared store that is known to evict no key.
	FeatureSafeStore Feature = "store that never evicts"
)

// Remedy ends a note on something that the chart provides.
const Remedy = "Upgrade the chart, or apply its manifests again."

// Lacks holds a note on each feature that this replica does without.
type Lacks struct {
	log   logr.Logger
	mu    sync.Mutex
	notes map[Feature]string // empty for a feature that works
}

// NewLacks returns an empty list, which logs each new note.
func NewLacks(log logr.Logger) *Lacks { return &Lacks{log: log, notes: map[Feature]string{}} }

// Lack says that a feature is missing. The note says what follows from that, and what to do.
func (l *Lacks) Lack(feature Feature, note string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if note != "" && note != l.notes[feature] {
		l.log.Info("Doing without a feature", "feature", feature, "note", note)
	}
	l.notes[feature] = note
}

// Have says that a feature works.
func (l *Lacks) Have(feature Feature) { l.Lack(feature, "") }

// Works reports whether a feature works, and whether that is known yet.
func (l *Lacks) Works(feature Feature) (works, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	note, known := l.notes[feature]
	return known && note == "", known
}

// Notes returns the notes, in the same order on every replica.
func (l *Lacks) Notes() (notes []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, feature := range slices.Sorted(maps.Keys(l.notes)) {
		if note := l.notes[feature]; note != "" {
			notes = append(notes, note)
		}
	}
	return notes
}
