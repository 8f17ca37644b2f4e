package checkpoint

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/server/faults"
)

// save never creates the Secret, so that nothing is left behind after an uninstall.
func (k *Keeper) save(ctx context.Context) {
	k.lastSave = k.Clock.Now()
	readable := true
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := k.get(ctx)
		if err != nil {
			readable = !apierrors.IsForbidden(err)
			return err
		}
		k.takeIn(ctx, secret)
		return k.write(ctx)
	})

	k.owed, k.trouble = err != nil, ""
	switch {
	case err == nil:
		k.Journal.Have(faults.FeatureCheckpoint)
	case !readable:
		// The RBAC is from before the checkpoint. That is a lack, and a fault only after a restart.
		k.Journal.Lack(faults.FeatureCheckpoint, fmt.Sprintf(
			"Sluice may not read its checkpoint, Secret %s, so a restart refills every budget. %s", k.Name, faults.Remedy))
	default:
		k.Log.Error(err, "Cannot save the checkpoint")
		k.trouble = fmt.Sprintf("Sluice could not write its checkpoint, Secret %s, so a restart would refill budgets: %.300s.", k.Name, err)
	}
	k.failed = err != nil
}

func (k *Keeper) write(ctx context.Context) error {
	counts, dropped, err := k.Memory.Save(maxCountBytes)
	if err != nil {
		return err
	}
	c := checkpoint{header{Saved: k.Clock.Now().UTC(), Writer: k.Replica, Holder: k.header.Holder, Left: k.header.Left}, counts}
	c.Dropped, c.DroppedFrom = summarize(dropped)
	leaving := k.Draining()
	switch {
	case leaving && c.Holder == k.Replica:
		c.Holder, c.Left = "", k.Replica
	case leaving:
		c.Left = k.Replica
	case !k.claimed || c.Holder == "":
		c.Holder = k.Replica
	}

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	secret := k.secret.DeepCopy()
	secret.Data = map[string][]byte{dataKey: c.encode()}
	if secret, err = k.Secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: "sluice"}); err != nil {
		return err
	}
	k.secret, k.header, k.claimed, k.left = secret, c.header, true, leaving

	k.size.Store(int64(len(secret.Data[dataKey])))
	if before := k.dropped.Swap(int64(c.Dropped)); before == 0 && c.Dropped > 0 {
		k.Log.Info("The checkpoint is full, so a restart would refill some budgets", "budgets", c.Dropped)
	}
	return nil
}

func summarize(dropped map[string]int) (budgets int, from []types.UID) {
	policies := sets.New[types.UID]()
	for group, n := range dropped {
		budgets += n
		policies.Insert(policy.UIDOf(group))
	}
	if len(policies) > maxDroppedPolicies {
		return budgets, nil
	}
	return budgets, sets.List(policies)
}
