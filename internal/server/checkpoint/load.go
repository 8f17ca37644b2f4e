package checkpoint

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/server/faults"
)

// load waits for the API server, and takes in the checkpoint. It reports false if ctx ends first.
func (k *Keeper) load(ctx context.Context) bool {
	k.started = k.Clock.Now()
	k.unwritable = faults.Lasting{Journal: k.Journal, Reason: v1alpha1.ReasonCountsLost, Cause: "unwritable"}

	var (
		secret *corev1.Secret
		err    error
	)
	if wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		secret, err = k.get(ctx)
		return err == nil || apierrors.IsForbidden(err) || apierrors.IsNotFound(err), nil
	}) != nil {
		return false
	}

	if err == nil {
		k.takeIn(ctx, secret)
		if k.header.Holder != "" {
			k.unfinished = new(k.header)
		}
	}
	k.loaded.Store(true)

	if (err != nil || len(secret.Data[dataKey]) == 0) && k.Peers.HadPredecessor(ctx) {
		k.lost(ctx, "restart", "Sluice started and found no checkpoint, so every budget was refilled.")
	}
	return true
}

func (k *Keeper) get(ctx context.Context) (*corev1.Secret, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return k.Secrets.Get(ctx, k.Name, metav1.GetOptions{})
}

// takeIn merges what another replica has saved.
func (k *Keeper) takeIn(ctx context.Context, secret *corev1.Secret) {
	if k.secret != nil && !isNewer(secret, k.secret) {
		return
	}
	k.secret = secret

	c, err := decode(secret.Data[dataKey])
	if err == nil && c.Writer != k.Replica {
		err = k.Memory.Merge(c.counts)
	}
	if err != nil {
		// A running replica still has its counts, and only needs to save them again.
		k.owed, k.header = true, header{Holder: k.header.Holder}
		if !k.Loaded() && len(secret.Data[dataKey]) > 0 {
			k.lost(ctx, "restart", fmt.Sprintf("Sluice started and could not read its checkpoint, so every budget was refilled: %v.", err))
		}
		return
	}

	if k.Loaded() && c.Writer != k.Replica {
		k.lastSave = k.Clock.Now()
	}
	if k.unfinished != nil && c.Left != k.unfinished.Left {
		k.unfinished = nil
	}
	if c.Dropped > 0 && c.Writer != k.Replica && (!k.Loaded() || c.Writer == c.Left) {
		k.Journal.Report(ctx, faults.Fault{
			Reason: v1alpha1.ReasonCountsLost, Cause: "full", Policies: c.DroppedFrom, Happened: k.started, Message: fmt.Sprintf(
				"Sluice restarted, and refilled the budgets that did not fit in its checkpoint. Their number, over all policies, was %d. A shared store has room for all.", c.Dropped),
		})
	}
	k.header = c.header
}

// isNewer is needed because a watch can deliver a version after a save has replaced it.
func isNewer(a, b *corev1.Secret) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err != nil || order > 0
}

func (k *Keeper) lost(ctx context.Context, cause, message string) {
	k.Journal.Report(ctx, faults.Fault{Reason: v1alpha1.ReasonCountsLost, Cause: cause, Happened: k.started, Message: message})
}
