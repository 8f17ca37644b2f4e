package admission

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
// Who sleeps is kept in the store, so that all replicas agree. Each fact is a
// timer: a bucket that drains by one unit in a millisecond.
const (
	// Another namespace may take over from a worker that wakes within maxOverlap,
	// once in each takeoverInterval. One long rollout then does not keep all other
	// throttled tenants backing off.
	maxOverlap       = time.Second + ownerSlack
	takeoverInterval = 5 * time.Second

	// ownerSlack keeps an owner's place between one batch of writes and the next.
	ownerSlack = 250 * time.Millisecond

	// A worker's parallel requests arrive a little apart, and book one sleep.
	sameSleep = 100 * time.Millisecond

	// Any controller but Kubernetes' own may have a single worker, with everybody
	// waiting behind it. It sleeps for at most operatorStretch in a row, and for
	// one part in operatorShare of the time.
	operatorStretch = 2 * time.Second
	operatorShare   = 5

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

// A rota is who sleeps among a shared controller's workers, as one waiter sees it.
type rota struct {
	waiter waiter

	// These run while any worker sleeps, while one does for the waiter's
	// namespace, and while the waiter's own does.
	anyone, namespace, own timer

	takeover timer // runs until the next takeover is allowed
	stretch  timer // remains of operatorStretch
}

func readRota(ctx context.Context, store limiter.Store, w waiter) (*rota, error) {
	r := &rota{waiter: w}
	var checks []limiter.Check
	read := func(t *timer, limit limiter.Limit, key ...string) {
		t.check = limiter.Check{Group: workersGroup, Key: fmt.Sprintf("%q", key), Limit: limit}
		checks = append(checks, reading(t.check, &t.balance))
	}
	realTime := limiter.Limit{Algorithm: limiter.LeakyBucket, Requests: 1000, Period: time.Second, Burst: longestTimer}
	read(&r.anyone, realTime, "anyone", w.controller)
	read(&r.namespace, realTime, "namespace", w.controller, w.namespace)
	read(&r.own, realTime, "worker", w.controller, w.namespace, w.owner.Kind, w.owner.Name, w.object.resource.String(), w.object.name)
	read(&r.takeover, realTime, "takeover", w.controller)
	read(&r.stretch, limiter.Limit{Requests: 1000 / operatorShare, Period: time.Second, Burst: int(operatorStretch.Milliseconds())}, "stretch", w.controller)
	_, err := store.Take(ctx, checks, 1)
	return r, err
}

// reading turns a check into one that only reads the balance. No bucket has room for its cost.
func reading(check limiter.Check, balance *limiter.Balance) limiter.Check {
	check.Cost, check.Balance = max(check.Limit.Requests, check.Limit.Burst)+1, balance
	return check
}

// isOwn reports whether the waiter's worker is the last to wake.
func (r *rota) isOwn() bool { return r.own.left()+sameSleep >= r.anyone.left() && r.own.left() > 0 }

func (r *rota) isTakeover() bool { return r.anyone.left() > 0 && !r.isOwn() }

// allows reports whether the waiter's worker may sleep for so long.
func (r *rota) allows(sleep time.Duration) bool {
	if r.isTakeover() && (r.namespace.left() > 0 || r.anyone.left() > maxOverlap || r.takeover.left() > 0) {
		return false
	}
	return policy.IsWorkloadController(r.waiter.controller) || r.added(sleep) <= time.Duration(r.stretch.balance.Remaining)*time.Millisecond
}

// added returns the part of a sleep that is not booked yet.
func (r *rota) added(sleep time.Duration) time.Duration {
	if r.own.left() == 0 {
		return sleep
	}
	if added := sleep + r.slack() - r.own.left(); added > sameSleep {
		return added
	}
	return 0
}

func (r *rota) slack() time.Duration {
	if r.waiter.owner == (policy.Owner{}) {
		return 0
	}
	return ownerSlack
}

// bookSleep reports whether a shared controller's worker may sleep for so long,
// and if so notes that it does.
func bookSleep(ctx context.Context, store limiter.Store, w waiter, sleep time.Duration) bool {
	// Whoever loses a race reads again, because the winner may be the same worker.
	for range 2 {
		r, err := readRota(ctx, store, w)
		if err != nil || !r.allows(sleep) {
			return false
		}
		added := r.added(sleep)
		if added == 0 {
			return true
		}

		until := sleep + r.slack()
		checks := []limiter.Check{r.anyone.extend(until), r.namespace.extend(until), r.own.extend(until)}
		if r.isTakeover() {
			checks = append(checks, r.takeover.extend(takeoverInterval))
		}
		if !policy.IsWorkloadController(w.controller) {
			r.stretch.check.Cost = int(added.Milliseconds())
			checks = append(checks, r.stretch.check)
		}
		if verdict, err := store.Take(ctx, checks, 1); err == nil && verdict.Admitted() {
			return true
		}
	}
	return false
}
