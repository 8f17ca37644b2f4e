package pacing

import (
	"context"
	"fmt"
	"time"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// A shared controller has a few workers for the whole cluster, and a worker that
// is held or told to retry does nothing else. If every throttled object put one to
// sleep, none would be left for other tenants. If none did, the controller would
// back off for minutes. So one worker of a controller may sleep at a time.
//
// Which worker sleeps is kept in the store, so that all replicas agree. A store holds
// only buckets, so each fact is a timer: a bucket that drains by one unit a millisecond.
const (
	// Another namespace may take over from a worker that wakes within maxOverlap,
	// once in each takeoverInterval. One long rollout then does not keep all other
	// throttled tenants backing off.
	maxOverlap       = time.Second + ownerSlack
	takeoverInterval = 5 * time.Second

	// ownerSlack keeps an owner's place between one batch of writes and the next.
	ownerSlack = 250 * time.Millisecond

	// A worker's parallel requests arrive a little apart, and count as one sleep.
	sameSleep = 100 * time.Millisecond

	// Any controller but Kubernetes' own may have a single worker, with everybody
	// waiting behind it. It sleeps for at most maxOperatorSleep in a row, and for
	// one part in operatorShare of the time.
	maxOperatorSleep = 2 * time.Second
	operatorShare    = 5

	workersGroup = "workers"
	longestTimer = 1_000_000 // milliseconds
)

// A timer is a bucket, and what it held when it was read.
type timer struct {
	check   limiter.Check
	balance limiter.Balance
}

func (t *timer) left() time.Duration { return t.balance.FullIn }

// extend returns a check that makes the timer run for so long. The store refuses
// it if anybody has extended the timer since it was read.
func (t *timer) extend(to time.Duration) limiter.Check {
	check := t.check
	check.Cost, check.Limit.MaxDelay = max(1, int((to-t.left()).Milliseconds())), t.left()
	return check
}

// waitSlots says which of a shared controller's workers is asleep, as one waiter sees it.
type waitSlots struct {
	waiter waiter

	// These run while any worker sleeps, while one does for the waiter's
	// namespace, and while the waiter's own does.
	anyone, namespace, own timer

	takeover  timer // runs until the next takeover is allowed
	allowance timer // holds what is left of maxOperatorSleep
}

func readWaitSlots(ctx context.Context, store limiter.Store, w waiter) (*waitSlots, error) {
	s := &waitSlots{waiter: w}
	var checks []limiter.Check
	read := func(t *timer, limit limiter.Limit, key ...string) {
		t.check = limiter.Check{Group: workersGroup, Key: fmt.Sprintf("%q", key), Limit: limit}
		reading := t.check
		reading.Cost, reading.Balance = longestTimer+1, &t.balance // no timer has room for that cost, so none is changed
		checks = append(checks, reading)
	}
	realTime := limiter.Limit{Algorithm: limiter.LeakyBucket, Requests: 1000, Period: time.Second, Burst: longestTimer}
	read(&s.anyone, realTime, "anyone", w.controller)
	read(&s.namespace, realTime, "namespace", w.controller, w.namespace)
	read(&s.own, realTime, "worker", w.controller, w.namespace, w.owner.Kind, w.owner.Name, w.object.resource.String(), w.object.name)
	read(&s.takeover, realTime, "takeover", w.controller)
	read(&s.allowance, limiter.Limit{Requests: 1000 / operatorShare, Period: time.Second, Burst: int(maxOperatorSleep.Milliseconds())}, "stretch", w.controller)
	_, err := store.Take(ctx, checks, 1)
	return s, err
}

// isOwn reports whether the waiter's worker is the last to wake.
func (s *waitSlots) isOwn() bool {
	return s.own.left()+sameSleep >= s.anyone.left() && s.own.left() > 0
}

func (s *waitSlots) isTakeover() bool { return s.anyone.left() > 0 && !s.isOwn() }

// allows reports whether the waiter's worker may sleep for so long.
func (s *waitSlots) allows(sleep time.Duration) bool {
	if s.isTakeover() && (s.namespace.left() > 0 || s.anyone.left() > maxOverlap || s.takeover.left() > 0) {
		return false
	}
	return policy.IsWorkloadController(s.waiter.controller) || s.added(sleep) <= time.Duration(s.allowance.balance.Remaining)*time.Millisecond
}

// added returns the part of a sleep that is not reserved yet.
func (s *waitSlots) added(sleep time.Duration) time.Duration {
	if s.own.left() == 0 {
		return sleep
	}
	if added := sleep + s.slack() - s.own.left(); added > sameSleep {
		return added
	}
	return 0
}

func (s *waitSlots) slack() time.Duration {
	if s.waiter.owner == (policy.Owner{}) {
		return 0
	}
	return ownerSlack
}

// reserveWait reports whether a shared controller's worker may sleep for so long,
// and if so notes that it does.
func reserveWait(ctx context.Context, store limiter.Store, w waiter, sleep time.Duration) bool {
	// Whoever loses a race reads again, because the winner may be the same worker.
	for range 2 {
		s, err := readWaitSlots(ctx, store, w)
		if err != nil || !s.allows(sleep) {
			return false
		}
		added := s.added(sleep)
		if added == 0 {
			return true
		}

		until := sleep + s.slack()
		checks := []limiter.Check{s.anyone.extend(until), s.namespace.extend(until), s.own.extend(until)}
		if s.isTakeover() {
			checks = append(checks, s.takeover.extend(takeoverInterval))
		}
		if !policy.IsWorkloadController(w.controller) {
			s.allowance.check.Cost = int(added.Milliseconds())
			checks = append(checks, s.allowance.check)
		}
		if verdict, err := store.Take(ctx, checks, 1); err == nil && verdict.Admitted() {
			return true
		}
	}
	return false
}
