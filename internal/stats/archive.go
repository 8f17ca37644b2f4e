package stats

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/internal/timing"
)

const (
	// maxPause is the longest between two steps that still counts as watched. A process that is paused sees no write.
	maxPause = 30 * time.Second
	// keptResources is how many of the largest resources a reading keeps.
	keptResources = 5
)

// An Archive keeps a table's history in a ConfigMap. Nothing that goes wrong with that touches a decision.
type Archive struct {
	Table      *Table
	ConfigMaps corev1client.ConfigMapInterface
	Name       string
	Intervals  timing.Intervals

	// Watching reports whether the API servers send Sluice any writes.
	Watching func() bool
	// Storage returns nil while there is no storage guard.
	Storage func(now time.Time) *storageguard.Report
	// Announce is told of each new problem.
	Announce func(problem string)

	problem atomic.Pointer[string]

	// These belong to Run. saveAt is zero while there is nothing to save.
	lastStep, sealedAt, saveAt time.Time
}

// Problem says in a sentence why the history is not being saved, if it is not.
func (a *Archive) Problem() string {
	if problem := a.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}

func (a *Archive) report(err error) {
	var problem string
	switch {
	case errors.Is(err, history.ErrDamaged):
		problem = "Sluice will start a new history, because " + err.Error() + "."
	case err != nil:
		problem = "Sluice cannot save its history: " + err.Error() + "."
	}
	if old := a.problem.Swap(&problem); problem != "" && (old == nil || *old == "") {
		a.Announce(problem)
	}
}

// Load takes in a version of the ConfigMap, or nil if that is gone.
func (a *Archive) Load(stored *corev1.ConfigMap) {
	if stored != nil {
		h, err := history.Decode(stored)
		a.Table.setStored(h)
		a.report(err)
	}
}

// Run records and saves until ctx ends, and then saves for the last time.
func (a *Archive) Run(ctx context.Context) {
	// A save that is cut short would only have to be repeated.
	saving := context.WithoutCancel(ctx)
	wait.Until(func() { a.step(saving) }, a.Intervals.Tick, ctx.Done())
	a.finish(saving)
}

// step seals a part at each multiple of the interval, so that all replicas do so together.
func (a *Archive) step(ctx context.Context) {
	t := a.Table
	now := a.watch()
	if due := now.Truncate(a.Intervals.History); a.sealedAt.IsZero() {
		a.sealedAt = due
	} else if !due.Equal(a.sealedAt) {
		t.seal(false)
		// A shared table's own time lags by as long as the parts of the others take to come.
		a.sealedAt, a.saveAt = due, now.Add(t.lagAt(now))
	}
	if !a.saveAt.IsZero() && !now.Before(a.saveAt) {
		if a.saveAt = now.Add(time.Minute); a.save(ctx) {
			a.saveAt = time.Time{}
		}
	}
}

func (a *Archive) finish(ctx context.Context) {
	a.watch()
	a.Table.seal(true)
	a.save(ctx)
}

// watch records the time since the last step.
func (a *Archive) watch() (now time.Time) {
	now = a.Table.clock.Now()
	if passed := now.Sub(a.lastStep); passed >= 0 && passed <= maxPause && a.Watching() {
		a.Table.watch(a.lastStep, now, readingOf(a.Storage(now)))
	}
	a.lastStep = now
	return now
}

func readingOf(r *storageguard.Report) *history.Storage {
	if r == nil || !r.Known {
		return nil
	}
	reading := &history.Storage{Size: r.Size, Used: r.Used, Quota: r.Quota}
	for _, resource := range r.Resources[:min(len(r.Resources), keptResources)] {
		reading.Resources = append(reading.Resources, history.Resource{Name: resource.Name, Objects: resource.Objects, Bytes: resource.Bytes})
	}
	return reading
}

// save writes nothing if a peer has saved this replica's parts. It never creates the
// ConfigMap, so that nothing is left behind after an uninstall.
func (a *Archive) save(ctx context.Context) (done bool) {
	if a.Table.lastSealed() == nil {
		return true
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, err := a.ConfigMaps.Get(ctx, a.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		now := a.Table.clock.Now()
		h, err := history.Decode(stored)
		if errors.Is(err, history.ErrNewer) {
			return err
		} else if err != nil {
			h.Replaced = now.UTC()
		}
		if a.Table.addParts(&h) {
			h.Encode(now, stored)
			if _, err := a.ConfigMaps.Update(ctx, stored, metav1.UpdateOptions{FieldManager: "sluice"}); err != nil {
				return err
			}
		}
		a.Table.setStored(h)
		return nil
	})
	a.report(err)
	return err == nil
}
