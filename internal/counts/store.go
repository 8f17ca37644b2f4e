// Package counts keeps the limiter's counts safe: in a shared store with memory to fall
// back on, or in memory with a checkpoint. It reports to the replica's record whatever
// loses them.
//
// A Store is safe for concurrent use. Taking from it adds no lock to the limiter's own.
package counts

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/internal/counts/checkpoint"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/limiter"
	"sluice.dev/sluice/limiter/valkey"
)

const (
	sweepInterval = 10 * time.Second
	// memoryEpoch names the counts of a replica that has no shared store.
	memoryEpoch = "memory"
)

// A Store is the memory, alone or as the fallback of a shared store.
type Store struct {
	limiter.Store
	Memory *limiter.Memory

	replicas   *health.Replicas
	shared     *monitor               // nil without a shared store
	checkpoint *checkpoint.Checkpoint // nil with one, or if it is turned off
}

// InMemory returns a store with no other replica. The checkpoint may be nil.
func InMemory(memory *limiter.Memory, checkpoint *checkpoint.Checkpoint, replicas *health.Replicas) *Store {
	return &Store{Store: memory, Memory: memory, replicas: replicas, checkpoint: checkpoint}
}

// InShared returns a store that counts in memory only while the shared one fails.
func InShared(shared *valkey.Store, memory *limiter.Memory, replicas *health.Replicas) *Store {
	failover := NewFailover(shared, memory, replicas.Log)
	return &Store{Store: failover, Memory: memory, replicas: replicas, shared: &monitor{Failover: failover, inspect: shared.Inspect, replicas: replicas}}
}

// Load takes in the checkpoint, if there is one. It fails only if ctx ends first.
func (s *Store) Load(ctx context.Context) error {
	if s.checkpoint != nil {
		return s.checkpoint.Load(ctx)
	}
	s.replicas.Update(func(own *health.Record) { own.Store.Shared = s.shared != nil })
	if s.shared == nil {
		s.replicas.Set(health.Fault{Cause: health.CheckpointOff}, true)
		s.replicas.ReportAtStart(health.Fault{Cause: health.NoCheckpoint})
	}
	return nil
}

// Run keeps the store until ctx ends, and then saves or closes it. The replica must have joined the others.
func (s *Store) Run(ctx context.Context) {
	go wait.Until(s.Memory.Sweep, sweepInterval, ctx.Done())
	if s.shared != nil {
		go wait.UntilWithContext(ctx, s.shared.step, s.replicas.Intervals.Tick)
		s.shared.Run(ctx)
		return
	}
	s.replicas.UseCounts(memoryEpoch) // Load has reported any loss
	if s.checkpoint != nil {
		s.checkpoint.Run(ctx)
	}
}

// Ready reports false while serving would hand out fresh budgets for no reason.
func (s *Store) Ready() bool { return s.shared == nil || s.shared.Tried() }

// State is what the metrics show of a store.
type State struct {
	Buckets int
	// These are of a shared store.
	Down, MayEvict bool
	Errors         int64
	// These are of the last checkpoint.
	CheckpointBytes, CheckpointDropped int64
}

// State returns the store's state.
func (s *Store) State() State {
	state := State{Buckets: s.Memory.Len()}
	if s.shared != nil {
		state.Down, state.Errors, state.MayEvict = s.shared.Down(), s.shared.Errors(), s.shared.mayEvict.Load()
	}
	if s.checkpoint != nil {
		state.CheckpointBytes, state.CheckpointDropped = s.checkpoint.Size()
	}
	return state
}
