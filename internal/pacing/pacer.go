// Package pacing decides how a client that is over its limit is slowed down: whether
// its request is held, and whether a refusal tells it when to retry.
//
// Waiting is not free. A held request keeps a seat in the API server, and a client
// that sleeps does nothing else. So three rules bound it:
//
//   - heldRequests bounds the requests that a replica holds at once;
//   - retrySpreader keeps clients that were refused together from returning together;
//   - waitSlots keeps a controller that serves many tenants from sleeping for one of them.
//
// Locking: heldRequests and retrySpreader each have a mutex, which is never held
// together with the other or during a call to the store. waitSlots is kept in the
// store, so that all replicas agree, and needs no lock. Nothing here sleeps.
package pacing

import (
	"context"
	"time"

	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// maxOperatorHold is the longest hold for a shared controller that is not Kubernetes'
// own. It is shorter than maxOperatorSleep, so that one hold does not use all of that.
const maxOperatorHold = time.Second

// State is what a replica remembers between writes. The zero value is ready to use.
// It is safe for concurrent use, and must not be copied.
type State struct {
	held     heldRequests
	spreader retrySpreader
}

// A Pacer applies an installation's settings to a State.
type Pacer struct {
	State *State
	Store limiter.Store
	Clock clock.PassiveClock

	// MaxDelay is the longest that a request is held, and MaxRetryAfter the
	// longest that a client is told to wait, unless a policy has its own.
	MaxDelay, MaxRetryAfter time.Duration
}

// A Reservation is the right to hold one request. The zero value allows no hold.
type Reservation struct {
	// MaxHold is the longest that the request may be held.
	MaxHold time.Duration

	request *heldRequest
}

// ReserveHold must be called before a write is charged to the policies that may hold
// it, because a request that cannot be held must not pay for a later turn. The caller
// must pass the result to ConfirmHold.
func (p *Pacer) ReserveHold(ctx context.Context, w *policy.Write, holders []*policy.Policy) Reservation {
	who := waiterOf(w, holders...)
	request := p.State.held.reserve(who, p.Clock.Now())
	if request == nil {
		return Reservation{}
	}
	reserved := Reservation{MaxHold: p.MaxDelay, request: request}
	if who.controller == "" {
		return reserved
	}
	if !policy.IsWorkloadController(who.controller) {
		reserved.MaxHold = min(reserved.MaxHold, maxOperatorHold)
	}
	if slots, err := readWaitSlots(ctx, p.Store, who); err != nil || !slots.allows(reserved.MaxHold) {
		p.State.held.release(request)
		return Reservation{}
	}
	return reserved
}

// ConfirmHold records for how long the request is in fact held. Zero gives the reservation back.
func (p *Pacer) ConfirmHold(ctx context.Context, reserved Reservation, hold time.Duration) {
	switch {
	case reserved.request == nil:
	case hold == 0:
		p.State.held.release(reserved.request)
	default:
		if who := reserved.request.waiter; who.controller != "" {
			// The write has paid for its turn, so it is held even if another worker has just taken the slot.
			reserveWait(ctx, p.Store, who, hold)
		}
		p.State.held.keepUntil(reserved.request, p.Clock.Now().Add(hold))
	}
}

// A Refusal is one budget's answer to a write that it has no room for.
type Refusal struct {
	*policy.Match
	Cost int
	// Wait is the time until the budget has room.
	Wait time.Duration
}

// RetryAfter returns the whole seconds for which a refused client should sleep before
// it retries. It returns zero if the client should fail at once.
func (p *Pacer) RetryAfter(ctx context.Context, w *policy.Write, refusal Refusal) time.Duration {
	if refusal.Limit.Requests == 0 {
		return 0
	}
	who, longest := waiterOf(w, refusal.Policy), p.MaxRetryAfter
	if who.controller == "" {
		longest = ptr.Deref(refusal.Policy.MaxRetryAfter, longest)
	}
	// A delete does not name its client, which may be a shared controller. A tenant's
	// policy must not put that to sleep for long.
	if w.Operation == v1alpha1.OperationDelete && refusal.Policy.Namespace != "" {
		longest = min(longest, p.MaxRetryAfter)
	}
	longest = longest.Truncate(time.Second)

	switch {
	case refusal.Wait > longest:
		return 0
	case who.controller == "":
		return p.State.spreader.retryAfter(w, refusal, p.Clock.Now(), longest)
	case reserveWait(ctx, p.Store, who, WholeSeconds(refusal.Wait)):
		return WholeSeconds(refusal.Wait)
	}
	return 0
}

// WholeSeconds rounds a wait up, because Retry-After cannot say less than a second.
func WholeSeconds(d time.Duration) time.Duration {
	return (d + time.Second - 1).Truncate(time.Second)
}
