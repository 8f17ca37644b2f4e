package pacing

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

// heldRequests bounds the requests that this replica holds at once.
type heldRequests struct {
	mu       sync.Mutex
	requests []*heldRequest
}

// A heldRequest is being held, or is being decided on and may be about to be held.
type heldRequest struct {
	waiter
	until time.Time // zero while the decision is under way
}

// reserve returns nil if no more requests of the waiter may be held. The caller must
// pass any other result to keepUntil or release.
func (h *heldRequests) reserve(who waiter, now time.Time) *heldRequest {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests = slices.DeleteFunc(h.requests, func(r *heldRequest) bool { return !r.until.IsZero() && !now.Before(r.until) })

	inNamespace := 0
	for _, r := range h.requests {
		if r.namespace == who.namespace {
			inNamespace++
		}
		if r.until.IsZero() && who.controller != "" && r.controller == who.controller && r.waiter != who {
			return nil // another of the controller's workers may be about to be held
		}
	}
	if len(h.requests) >= maxHeld || inNamespace >= maxHeldPerNamespace {
		return nil
	}
	request := &heldRequest{waiter: who}
	h.requests = append(h.requests, request)
	return request
}

func (h *heldRequests) keepUntil(request *heldRequest, until time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	request.until = until
}

func (h *heldRequests) release(request *heldRequest) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests = slices.DeleteFunc(h.requests, func(r *heldRequest) bool { return r == request })
}
