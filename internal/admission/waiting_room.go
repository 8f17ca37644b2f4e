package admission

import (
	"slices"
	"sync"
	"time"
)

// A held request keeps its Priority and Fairness seat in the API server, and all
// people together have only about 49 of those.
const (
	maxHeld             = 32
	maxHeldPerNamespace = 8
)

// The waitingRoom bounds the requests that this replica holds at once.
type waitingRoom struct {
	mu    sync.Mutex
	seats []*seat
}

// A seat is a held request, or one that may be about to be.
type seat struct {
	waiter
	until time.Time // zero while the decision is under way
}

// reserve returns nil if there is no seat for w. The caller must pass a seat to occupy.
func (r *waitingRoom) reserve(w waiter, now time.Time) *seat {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seats = slices.DeleteFunc(r.seats, func(s *seat) bool { return !s.until.IsZero() && !now.Before(s.until) })

	inNamespace := 0
	for _, s := range r.seats {
		if s.namespace == w.namespace {
			inNamespace++
		}
		if s.until.IsZero() && w.controller != "" && s.controller == w.controller && s.waiter != w {
			return nil // another of the controller's workers may be about to be held
		}
	}
	if len(r.seats) >= maxHeld || inNamespace >= maxHeldPerNamespace {
		return nil
	}
	s := &seat{waiter: w}
	r.seats = append(r.seats, s)
	return s
}

// occupy keeps a reserved seat for the length of a hold, which may be zero. The seat may be nil.
func (r *waitingRoom) occupy(s *seat, now time.Time, hold time.Duration) {
	if s == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if hold == 0 {
		r.seats = slices.DeleteFunc(r.seats, func(other *seat) bool { return other == s })
		return
	}
	s.until = now.Add(hold)
}
