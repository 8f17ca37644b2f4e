// Package storage follows the size of etcd's database, for the policies that have enforceWhen.
package storage

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/apiservers"
)

const (
	interval = 20 * time.Second
	tick     = time.Second
	// A reading may fail twice before the size counts as unknown.
	maxAge = 3*interval + 5*time.Second
)

// A Gauge reads nothing while no policy needs it. It is safe for concurrent use.
type Gauge struct {
	Clock clock.PassiveClock
	Read  func(context.Context) (readings []apiservers.Reading, caveat string, err error)

	wanted  atomic.Pointer[func()]
	latest  atomic.Pointer[reading]
	lastTry time.Time
}

type reading struct {
	bytes   int64
	at      time.Time // of the last one that worked
	trouble string    // with the last one
}

// Follow has the gauge call a function after each reading, or stop reading if that is nil.
func (g *Gauge) Follow(read func()) {
	if read == nil {
		g.wanted.Store(nil)
	} else {
		g.wanted.Store(&read)
	}
}

// Size returns the size in bytes, if it is known.
func (g *Gauge) Size() (bytes int64, known bool) {
	r := g.latest.Load()
	if r == nil || r.bytes == 0 || g.Clock.Since(r.at) > maxAge {
		return 0, false
	}
	return r.bytes, true
}

// Trouble says why the size is not known, once a reading has failed.
func (g *Gauge) Trouble() string {
	if _, known := g.Size(); known || g.latest.Load() == nil {
		return ""
	}
	return g.latest.Load().trouble
}

// Start reads until ctx ends.
func (g *Gauge) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, g.step, tick)
	return nil
}

func (g *Gauge) step(ctx context.Context) {
	read := g.wanted.Load()
	if read == nil || g.Clock.Since(g.lastTry) < interval {
		return
	}
	g.lastTry = g.Clock.Now()
	readings, _, err := g.Read(ctx)
	var largest int64
	for _, r := range readings {
		largest = max(largest, r.StorageBytes)
	}

	next := ptr.Deref(g.latest.Load(), reading{})
	switch {
	case apierrors.IsForbidden(err):
		next.trouble = "Sluice may not read the API server's /metrics"
	case err != nil:
		next.trouble = "the API server's /metrics do not answer"
	case largest == 0:
		next.trouble = "the API server's /metrics have no apiserver_storage_size_bytes"
	default:
		next = reading{bytes: largest, at: g.lastTry}
	}
	g.latest.Store(&next)
	(*read)()
}
