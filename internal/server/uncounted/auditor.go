// Package uncounted finds the writes that passed while Sluice did not answer. Only
// the API servers know of those, so it reads their own counters.
package uncounted

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/server/faults"
)

const (
	// A reading is costly, so there is one in each interval, and one soon after a
	// sign of trouble, but never two within minSpacing.
	interval   = 100 * time.Second
	minSpacing = 10 * time.Second

	tick = 250 * time.Millisecond
	// A tick that is this late shows that the process was not running.
	stall = 750 * time.Millisecond

	maxClockStep = time.Minute
)

// An Auditor reports the fault WritesUncounted.
type Auditor struct {
	Journal *faults.Journal
	Clock   clock.PassiveClock
	// Read reads every API server that answers, and words which ones those were
	// if they were not all.
	Read func(context.Context) (readings []apiservers.Reading, caveat string, err error)
	// Probed reports whether a probe has had its outcome, and whether the latest reached Sluice.
	Probed func() (probed, reached bool)
	// HasPolicies is false while the API server has no reason to call Sluice.
	HasPolicies func() bool
	// HadPredecessor reports whether calls from before this process are its business.
	HadPredecessor func(context.Context) bool

	found atomic.Int64

	lastTick, lastTry, lastRead time.Time
	reached, suspicious         bool
}

// Found returns how many unanswered calls this replica was the first to find.
func (a *Auditor) Found() int64 { return a.found.Load() }

// Start audits until ctx ends.
func (a *Auditor) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, a.step, tick)
	return nil
}

func (a *Auditor) step(ctx context.Context) {
	probed, reached := a.Probed()
	a.suspicious = a.suspicious || reached != a.reached || a.Clock.Since(a.lastTick) > tick+stall
	a.reached = reached

	if since := a.Clock.Since(a.lastTry); probed && (a.suspicious && since >= minSpacing || since >= interval && a.HasPolicies()) {
		a.lastTry = a.Clock.Now()
		a.suspicious = a.audit(ctx) || a.Clock.Since(a.lastTry) > 2*time.Second // a stall may hide in a long reading
	}
	a.lastTick = a.Clock.Now()
}

// audit reports whether to try again soon.
func (a *Auditor) audit(ctx context.Context) (again bool) {
	const unknown = "Sluice cannot tell whether writes have passed uncounted"
	readings, caveat, err := a.Read(ctx)
	for _, r := range readings {
		if r.Started.IsZero() || a.reached && !r.HasWebhooks {
			err = errFiltered
		}
	}
	switch {
	case apierrors.IsForbidden(err):
		a.Journal.Lack(faults.FeatureUncounted, unknown+", because it may not read the API server's /metrics. "+faults.Remedy)
	case errors.Is(err, errFiltered):
		a.Journal.Lack(faults.FeatureUncounted, unknown+", because the API server's /metrics leave out that counter.")
	case err != nil:
		if a.Clock.Since(a.lastRead) > interval+minSpacing && ctx.Err() == nil {
			a.Journal.Lack(faults.FeatureUncounted, unknown+", because the API server's /metrics do not answer.")
		}
		return a.Clock.Since(a.lastRead) <= 2*interval || a.lastRead.IsZero()
	case caveat != "":
		a.record(ctx, readings)
		a.Journal.Lack(faults.FeatureUncounted, unknown+" everywhere, because it could read the /metrics of only "+caveat+".")
	default:
		a.record(ctx, readings)
		a.Journal.Have(faults.FeatureUncounted)
	}
	return false
}

var errFiltered = errors.New("the metrics are filtered")

// record compares readings with the journal's, which may be another process's.
func (a *Auditor) record(ctx context.Context, readings []apiservers.Reading) {
	// An API server also remembers the calls to an installation that is long gone.
	ours := !a.lastRead.IsZero() || a.HadPredecessor(ctx)
	var added int64
	a.Journal.Update(ctx, func(page *faults.Page) {
		added = 0
		for _, r := range readings {
			if server := serverOf(r, readings, page.FailedOpen); r.FailedOpen > page.FailedOpen[server] {
				added += r.FailedOpen - page.FailedOpen[server]
				page.FailedOpen[server] = r.FailedOpen
			}
		}
		if added > 0 && ours {
			episode, ok := page.Find(v1alpha1.ReasonWritesUncounted, "")
			if !ok {
				episode.After = a.lastRead
			}
			page.Add(fault(episode.Count+added, episode.After))
		}
	})
	if ours {
		a.found.Add(added)
	}
	a.lastRead = a.lastTry
}

// serverOf returns an API server's key among the known counts. Linux reckons a start time
// from the time of boot, which moves by whole seconds when the host's clock is stepped.
func serverOf(r apiservers.Reading, all []apiservers.Reading, known map[int64]int64) int64 {
	own := r.Started.UnixMilli()
	if _, ok := known[own]; ok {
		return own
	}
	for server, count := range known {
		shift := r.Started.Sub(time.UnixMilli(server)).Abs()
		another := slices.ContainsFunc(all, func(o apiservers.Reading) bool { return o.Started.UnixMilli() == server })
		if !another && shift%time.Second == 0 && shift <= maxClockStep && count <= r.FailedOpen {
			return server
		}
	}
	return own
}

func fault(calls int64, after time.Time) faults.Fault {
	when := "before that"
	if !after.IsZero() {
		when = "since " + faults.Stamp(after)
	}
	return faults.Fault{Reason: v1alpha1.ReasonWritesUncounted, Count: calls, After: after, Message: fmt.Sprintf(
		"Writes had passed uncounted %s, because Sluice did not answer. Unanswered calls in the whole cluster, under any policy: %d.", when, calls)}
}
