// Package checkpoint keeps a replica's counts in a Secret, so that they outlive the pod.
//
// Sluice exists to spare etcd, so the checkpoint is small and seldom written. It is
// not replication: two replicas that run at once still count apart, and each only
// takes in the budgets of which the other has used more.
package checkpoint

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/limiter"
)

const (
	// saveInterval is the least time between two saves. A budget that refills
	// within it is no reason to save.
	saveInterval = 10 * time.Second
	stepInterval = 100 * time.Millisecond
	// callTimeout bounds a call to the API server. The client has no timeout of
	// its own, as that would end the watch.
	callTimeout = 5 * time.Second
)

// Peers is what a Keeper needs to know of the installation's other processes.
type Peers interface {
	Alone() bool
	HadPredecessor(context.Context) bool
}

// A Keeper loads the counts, follows what other replicas save, and saves its own.
type Keeper struct {
	Secrets corev1client.SecretInterface
	Name    string
	Replica string
	Memory  *limiter.Memory
	Journal *faults.Journal
	Peers   Peers
	// Draining reports whether this replica is shutting down.
	Draining func() bool
	Clock    clock.PassiveClock
	Log      logr.Logger

	loaded        atomic.Bool
	size, dropped atomic.Int64

	// The rest belongs to Run.
	started    time.Time
	secret     *corev1.Secret // as it was last seen, or nil if it cannot be had
	header     header         // of secret
	lastSave   time.Time      // by any replica
	claimed    bool           // whether this replica has made itself the holder
	left       bool           // whether it has said that it is shutting down
	owed       bool           // whether a save is due
	unfinished *header        // the predecessor's, until that is seen to shut down
	failed     bool           // whether the last save did
	trouble    string         // the fault to report of that
	unwritable faults.Lasting
}

// Loaded reports whether the counts are loaded, or are known to be lost.
func (k *Keeper) Loaded() bool { return k.loaded.Load() }

// Size returns the bytes of the last save, and how many budgets it left out.
func (k *Keeper) Size() (bytes, dropped int64) { return k.size.Load(), k.dropped.Load() }

// Run keeps the checkpoint until ctx ends, and then saves for the last time.
func (k *Keeper) Run(ctx context.Context) {
	if !k.load(ctx) {
		return
	}

	changes := make(chan *corev1.Secret)
	go wait.UntilWithContext(ctx, func(ctx context.Context) { k.follow(ctx, changes) }, time.Second)
	ticker := time.NewTicker(stepInterval)
	defer ticker.Stop()
	for {
		select {
		case secret := <-changes:
			k.takeIn(ctx, secret)
		case <-ticker.C:
			k.step(ctx)
		case <-ctx.Done():
			if !k.left || k.owed || k.Memory.Unsaved() > 0 {
				k.save(context.WithoutCancel(ctx))
			}
			return
		}
	}
}

func (k *Keeper) step(ctx context.Context) {
	spaced := k.Clock.Since(k.lastSave) >= saveInterval
	// A successor should not have to wait for a save, nor mistake this replica's end for a crash.
	handOver := k.Draining() && !k.left || !k.Draining() && (!k.claimed || k.header.Holder == "")
	k.owed = k.owed || k.Memory.Unsaved() > saveInterval
	if handOver && (!k.failed || spaced) || spaced && k.owed {
		k.save(ctx)
	}
	k.unwritable.Set(ctx, k.trouble)

	if k.unfinished != nil && k.Peers.Alone() {
		k.lost(ctx, "crash", "Sluice started after a crash, or a shutdown at which it could not save. "+
			"Budgets forgot the writes since the last save, which was at "+faults.Stamp(k.unfinished.Saved)+".")
		k.unfinished = nil
	}
}

// follow sends each version of the Secret, and returns when the watch ends.
func (k *Keeper) follow(ctx context.Context, changes chan<- *corev1.Secret) {
	options := metav1.SingleObject(metav1.ObjectMeta{Name: k.Name})
	options.TimeoutSeconds = new(int64(600))
	watcher, err := k.Secrets.Watch(ctx, options)
	if apierrors.IsForbidden(err) { // this will not change soon
		select {
		case <-time.After(time.Minute):
		case <-ctx.Done():
		}
	}
	if err != nil {
		return
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if secret, ok := event.Object.(*corev1.Secret); ok {
			if event.Type == watch.Deleted {
				secret.Data = nil
			}
			select {
			case changes <- secret:
			case <-ctx.Done():
				return
			}
		}
	}
}
