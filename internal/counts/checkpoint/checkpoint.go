// Package checkpoint keeps a replica's counts in a Secret, so that they outlive the pod.
//
// Sluice exists to spare etcd, so the checkpoint is small and seldom written. It is not
// replication: two replicas that run at once still count apart, and each only takes in
// the budgets of which the other has used more. That merge can be repeated in any order,
// so the watch and the saves need no lock between them.
package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/informers"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// stepInterval is short, so that a save is on time and a successor need not wait for one.
const stepInterval = 100 * time.Millisecond

// A Checkpoint loads the counts, follows what other replicas save, and saves its own.
type Checkpoint struct {
	Secrets  corev1client.SecretInterface
	Name     string
	Memory   *limiter.Memory
	Replicas *health.Replicas
	// Draining reports whether this replica is shutting down.
	Draining func() bool

	dirty         atomic.Bool // whether a save is due
	size, dropped atomic.Int64

	// The rest belongs to Run.
	lastSave        time.Time
	savedAtShutdown bool
	firstError      string // of the saves that have failed in a row
}

// Size returns the bytes of the last save, and how many budgets it left out.
func (c *Checkpoint) Size() (bytes, dropped int64) { return c.size.Load(), c.dropped.Load() }

// Load waits for the API server, and takes in the checkpoint. It fails only if ctx ends first.
func (c *Checkpoint) Load(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, c.Replicas.Intervals.Tick, true, func(ctx context.Context) (bool, error) {
		secret, err := c.Secrets.Get(ctx, c.Name, metav1.GetOptions{})
		if client.IgnoreNotFound(err) != nil {
			c.Replicas.Log.Error(err, "Cannot read the checkpoint")
			return false, nil //nolint:nilerr // the poll goes on
		}
		saved, err := c.merge(secret)
		if len(secret.Data[dataKey]) == 0 {
			c.Replicas.ReportAtStart(health.Fault{Cause: health.NoCheckpoint})
		} else if err != nil {
			c.Replicas.ReportAtStart(health.Fault{Cause: health.NoCheckpoint, Detail: err.Error()})
		}
		c.Replicas.Update(func(own *health.Record) { own.Store = health.Store{Checkpoint: true, Restored: saved} })
		return true, nil
	})
}

// merge takes in what another replica has saved, and returns when that was. If the
// Secret has nothing to use, a save is due.
func (c *Checkpoint) merge(secret *corev1.Secret) (saved time.Time, err error) {
	stored, err := decode(secret.Data[dataKey])
	if err == nil && stored.Writer != c.Replicas.ID() {
		if err = c.Memory.Merge(stored.counts); stored.Dropped > 0 {
			c.Replicas.ReportAtStart(health.Fault{Cause: health.CheckpointFull, Policies: stored.DroppedFrom, Count: int64(stored.Dropped)})
		}
	}
	if err != nil {
		c.dirty.Store(true)
	}
	return stored.Saved, err
}

// Run keeps the checkpoint until ctx ends, and then saves for the last time.
func (c *Checkpoint) Run(ctx context.Context) {
	informers.Follow(ctx, c.Replicas.Watches, "secrets", c.Replicas.Namespace, c.Name, func(secret *corev1.Secret) {
		_, _ = c.merge(cmp.Or(secret, &corev1.Secret{})) // a running replica still has its counts
	})
	// A save that is cut short would be a fault.
	saving := context.WithoutCancel(ctx)
	wait.Until(func() { c.step(saving) }, stepInterval, ctx.Done())
	if c.dirty.Load() || c.Memory.Unsaved() > 0 {
		c.save(saving)
	}
}

// step saves once in each interval, unless every budget that was charged refills within
// one. It also saves as the replica begins to shut down, for its successor's sake.
func (c *Checkpoint) step(ctx context.Context) {
	interval := c.Replicas.Intervals.Checkpoint
	if c.Memory.Unsaved() > interval {
		c.dirty.Store(true)
	}
	handOver := c.Draining() && !c.savedAtShutdown
	if handOver || c.dirty.Load() && c.Replicas.Clock.Since(c.lastSave) >= interval {
		c.savedAtShutdown = c.savedAtShutdown || handOver
		c.save(ctx)
	}
}

// save never creates the Secret, so that nothing is left behind after an uninstall.
func (c *Checkpoint) save(ctx context.Context) {
	c.lastSave = c.Replicas.Clock.Now()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := c.Secrets.Get(ctx, c.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		_, _ = c.merge(secret) // what cannot be read is replaced
		return c.write(ctx, secret)
	})
	if c.dirty.Store(err != nil); err == nil {
		c.firstError = ""
	} else {
		c.Replicas.Log.Error(err, "Cannot save the checkpoint")
		c.firstError = cmp.Or(c.firstError, fmt.Sprintf("%.300s", err))
	}
	c.Replicas.Set(health.Fault{Cause: health.CheckpointUnsaved, Detail: c.firstError}, err != nil)
}

func (c *Checkpoint) write(ctx context.Context, secret *corev1.Secret) error {
	counts, dropped, err := c.Memory.Save(maxCountBytes)
	if err != nil {
		return err
	}
	stored := contents{header{Saved: c.Replicas.Clock.Now().UTC(), Writer: c.Replicas.ID()}, counts}
	policies := sets.New[types.UID]()
	for group, budgets := range dropped {
		stored.Dropped += budgets
		policies.Insert(policy.UIDOf(group))
	}
	if len(policies) <= maxDroppedPolicies {
		stored.DroppedFrom = sets.List(policies)
	}

	secret.Data = map[string][]byte{dataKey: stored.encode()}
	if _, err := c.Secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: "sluice"}); err != nil {
		return err
	}
	c.size.Store(int64(len(secret.Data[dataKey])))
	if before := c.dropped.Swap(int64(stored.Dropped)); before == 0 && stored.Dropped > 0 {
		c.Replicas.Log.Info("The checkpoint is full, so a restart would refill some budgets", "budgets", stored.Dropped)
	}
	return nil
}
