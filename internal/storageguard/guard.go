package storageguard

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
)

const (
	// The guard remembers the sizes of objects of at least largeObject, for the writes that do not show them.
	largeObject = 16 << 10
	maxSizes    = 50_000
)

// A Guard has the rule of the main database, and that of Events if they have one of
// their own. It is safe for concurrent use. The zero value is off, and admits everything.
type Guard struct {
	// OnNeedsReading is called after a write while a rule needs a reading. Set it before Configure.
	OnNeedsReading func()

	mu           sync.Mutex
	main, events *Rule
	seed         maphash.Seed
	sizes        map[uint64]int
	tried        bool
}

// Configure turns the guard on, or changes its settings. If it was off, it resumes from a report.
func (g *Guard) Configure(s Settings, earlier *Report) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.main == nil {
		g.main, g.seed, g.sizes = NewRule(s), maphash.MakeSeed(), map[uint64]int{}
		g.main.Resume(earlier)
	}
	if g.main.Settings = s; g.events != nil {
		g.events.Settings = s
	}
}

// TurnOff forgets all that the guard has learnt.
func (g *Guard) TurnOff() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.main, g.events, g.sizes, g.tried = nil, nil, nil, false
}

// Ready reports false while the guard is on, and has yet to try for its first reading.
func (g *Guard) Ready() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.main == nil || g.tried
}

// Read takes in a reading, whose Size is zero if it has failed. The size of a second
// database is taken to be that of Events, and is zero if there is none.
func (g *Guard) Read(reading Reading, secondSize int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.main == nil {
		return
	}
	if g.tried = true; secondSize > 0 && g.events == nil {
		g.events = NewRule(g.main.Settings)
	}
	if g.events != nil {
		g.events.Read(Reading{At: reading.At, Size: secondSize, Counts: map[string]Count{Events: reading.Counts[Events]}})
		reading.Counts = maps.Clone(reading.Counts)
		delete(reading.Counts, Events)
	}
	g.main.Read(reading)
}

// NeedsReading reports whether a reading should come as soon as it can.
func (g *Guard) NeedsReading() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.main != nil && g.main.NeedsReading() || g.events != nil && g.events.NeedsReading()
}

// Peek is Rule.Peek.
func (g *Guard) Peek(w Write) Verdict {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.main == nil {
		return Verdict{}
	}
	return g.ruleFor(&w).Peek(&w)
}

// Admit is Rule.Admit.
func (g *Guard) Admit(w Write) Verdict {
	verdict, needsReading := g.admit(&w)
	if needsReading {
		g.OnNeedsReading()
	}
	return verdict
}

func (g *Guard) admit(w *Write) (_ Verdict, needsReading bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.main == nil {
		return Verdict{}, false
	}
	r := g.ruleFor(w)
	verdict := r.Admit(w)
	g.noteSize(w)
	return verdict, r.NeedsReading()
}

// noteSize remembers the size of a large object, and of any that has been scaled. A controller
// usually answers a write to scale with one that shows the object. Until then it counts as large.
func (g *Guard) noteSize(w *Write) {
	key, size := g.keyOf(w), max(w.Stored, w.Replaced)
	_, isKnown := g.sizes[key]
	switch {
	case w.Scales && !isKnown:
		size = largestObject
	case w.Guessed, !isKnown && size < largeObject:
		return
	}
	if len(g.sizes) >= maxSizes {
		clear(g.sizes)
	}
	g.sizes[key] = size
}

// ruleFor also gives a write that does not show its object the last size that was seen.
func (g *Guard) ruleFor(w *Write) *Rule {
	if w.Guessed {
		w.Stored = max(largeObject, g.sizes[g.keyOf(w)])
		w.Replaced = w.Stored
	}
	if g.events != nil && w.Resource == Events {
		return g.events
	}
	return g.main
}

func (g *Guard) keyOf(w *Write) uint64 {
	return maphash.Comparable(g.seed, [...]string{w.Resource, w.Namespace, w.Name})
}

// Report describes the main database, with the worse state of the two. It is nil while the guard is off.
func (g *Guard) Report(now time.Time) *Report {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.main == nil {
		return nil
	}
	report := g.main.Report(now)
	if g.events != nil {
		report.State = Worse(report.State, g.events.State(now))
	}
	return &report
}

// Worse returns the worse of two states. Either may be empty.
func Worse(a, b v1alpha1.StorageState) v1alpha1.StorageState {
	if a == "" || b == v1alpha1.StorageFull || b == v1alpha1.StorageRationing && a == v1alpha1.StorageOpen {
		return b
	}
	return a
}
