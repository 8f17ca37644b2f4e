package integration_test

import (
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"

	"sluice.dev/sluice/internal/timing"
	. "sluice.dev/sluice/test/internal/harness"
)

// intervals are those of every replica that starts. A spec changes them with setIntervals.
var intervals = timing.Intervals{
	Tick:      50 * time.Millisecond,
	Heartbeat: time.Second, Silence: 6 * time.Second, Rollout: 2 * time.Second,
	Probe: 500 * time.Millisecond, Patience: time.Second, Rewrite: 100 * time.Millisecond,
	Status: 200 * time.Millisecond, Counts: 500 * time.Millisecond,
	Checkpoint: time.Second, StoreInspection: 250 * time.Millisecond,
	Resources: 3 * time.Second,
	History:   365 * 24 * time.Hour, // so that no save falls into a spec by chance
	Metrics:   10 * time.Second, Storage: time.Second, MetricsAfterTrouble: time.Second,
}

// The race detector makes the server about ten times slower, so calls get more time than in a real installation.
const (
	storeTimeout   = 2 * time.Second
	webhookTimeout = "webhook.timeoutSeconds=30"
)

// slack is what a busy machine may add to a wait that is made of intervals.
const slack = 5 * time.Second

// setIntervals changes the intervals of the replicas that start in the rest of the spec.
func setIntervals(change func(*timing.Intervals)) {
	usual := intervals
	DeferCleanup(func() { intervals = usual })
	change(&intervals)
}

// clock is the clock of every replica.
var clock steppingClock

// A steppingClock runs in real time, and can also jump ahead. The API server and
// Valkey do not jump with it.
type steppingClock struct{ ahead atomic.Int64 }

func (c *steppingClock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

func (c *steppingClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// Step moves the clock forward for the rest of the spec. The replicas are killed
// before it goes back.
func (c *steppingClock) Step(by time.Duration) {
	c.ahead.Add(int64(by))
	DeferCleanup(func() {
		KillReplicas()
		c.ahead.Store(0)
	})
}
