package controllers

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/server/storage"
	"sluice.dev/sluice/internal/server/tally"
)

// maxFormerGroups keeps a tenant who edits a policy in a loop from filling the memory.
const maxFormerGroups = 3

// The compiler publishes a new snapshot whenever a policy or its circumstances change.
type compiler struct {
	client     client.Reader
	state      *State
	exemptions func() *exemption.Table
	tally      *tally.Tally
	lockouts   *lockout.Table
	storage    *storage.Gauge
	clock      clock.PassiveClock
	forget     func(bucketGroup string)
	// foundPredecessor is told once whether an earlier process has written any status.
	foundPredecessor func(bool)
	// again asks for another run, and published for the next stage's.
	again, published func()

	lastExemptions *exemption.Table
	formerGroups   map[types.UID][]string // of buckets, oldest first
}

func (c *compiler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	if c.exemptions() == nil {
		return reconcile.Result{}, nil // nothing may be enforced before the surveyor knows what to spare
	}
	objects, err := listPolicies(ctx, c.client)
	if err != nil {
		return reconcile.Result{}, err
	}
	grants, err := c.compileGrants(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}

	policies, saved := make([]*policy.Policy, len(objects)), map[types.UID][]v1alpha1.Lockout{}
	for i, object := range objects {
		if policies[i] = c.compile(object, grants); policies[i].Lockout > 0 {
			saved[object.UID] = object.Status.Lockouts
		}
	}
	c.lockouts.Load(saved)
	if c.state.Policies() == nil {
		c.foundPredecessor(slices.ContainsFunc(objects, func(o *rawpolicy.Object) bool { return len(o.Status.Conditions) > 0 }))
	}
	c.publish(policy.NewSnapshot(policies, grants...))

	if slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.StorageAbove > 0 && p.Err == nil }) {
		c.storage.Follow(c.again)
	} else {
		c.storage.Follow(nil)
	}
	return reconcile.Result{RequeueAfter: untilNextExpiry(policies, c.clock.Now())}, nil
}

func listPolicies(ctx context.Context, cache client.Reader) (objects []*rawpolicy.Object, err error) {
	var namespaced rawpolicy.RateLimitPolicyList
	var cluster rawpolicy.ClusterRateLimitPolicyList
	for _, list := range []client.ObjectList{&namespaced, &cluster} {
		if err := cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	for i := range namespaced.Items {
		objects = append(objects, &namespaced.Items[i].Object)
	}
	for i := range cluster.Items {
		objects = append(objects, &cluster.Items[i].Object)
	}
	return objects, nil
}

func (c *compiler) compileGrants(ctx context.Context) (grants []*policy.Grant, err error) {
	var list rawpolicy.RateLimitGrantList
	if err := c.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	for i := range list.Items {
		object := &list.Items[i]
		g := c.state.Policies().FindGrant(object.UID)
		if g == nil || g.Generation != object.Generation || g.ResetTime.IsZero() != (object.Status.ResetTime == nil) {
			g = policy.CompileGrant(&object.ObjectMeta, object.Spec, &object.Status)
		}
		grants = append(grants, g)
	}
	return grants, nil
}

// compile compiles a generation only once, and returns the same policy while its circumstances last.
func (c *compiler) compile(object *rawpolicy.Object, grants []*policy.Grant) *policy.Policy {
	before := c.state.Policies().FindAny(object.UID)
	p := before
	if p == nil || p.Generation != object.Generation || !p.CompiledFrom(object.Spec) {
		p = policy.Compile(&object.ObjectMeta, object.Spec)
	}

	now := policy.RuntimeState{Expired: p.ExpiredAt(c.clock.Now()), Grants: policy.GrantsOn(p, grants)}
	if p.StorageAbove > 0 {
		// While the size is unknown the policy keeps its state, over a restart too.
		now.Standby = object.Status.StorageBrake != v1alpha1.BrakeEngaged
		if before != nil {
			now.Standby = before.BrakeState() != v1alpha1.BrakeEngaged
		}
		if size, known := c.storage.Size(); known {
			now.Standby = p.BelowThreshold(size, now.Standby)
		}
	}
	return p.WithState(now)
}

func (c *compiler) publish(next *policy.Snapshot) {
	previous, exemptions := c.state.Policies(), c.exemptions()
	if next.Equal(previous) && exemptions == c.lastExemptions {
		return
	}
	c.lastExemptions = exemptions
	c.tally.Track(next)
	c.state.policies.Store(next)
	if previous != nil {
		for _, p := range previous.Policies() {
			c.tidy(p, next.FindAny(p.UID))
		}
	}
	c.published()
}

// tidy forgets the buckets of a deleted policy. Those from before its last few edits
// stay until they expire, as in a shared store, and count again if an edit is undone.
func (c *compiler) tidy(before, after *policy.Policy) {
	if after != nil && after.BucketGroup == before.BucketGroup {
		return
	}
	groups, keep := slices.Concat(c.formerGroups[before.UID], []string{before.BucketGroup}), 0
	if delete(c.formerGroups, before.UID); after != nil {
		groups = slices.DeleteFunc(groups, func(group string) bool { return group == after.BucketGroup })
		keep = min(len(groups), maxFormerGroups)
		c.formerGroups[before.UID] = groups[len(groups)-keep:]
	}
	for _, group := range groups[:len(groups)-keep] {
		c.forget(group)
	}
}

// untilNextExpiry returns zero if no policy has one to come. A policy stops matching on
// the second by itself, so this is only for its registration and its status.
func untilNextExpiry(policies []*policy.Policy, now time.Time) (soonest time.Duration) {
	for _, p := range policies {
		if p.Spec.ExpiresAt != nil && !p.State.Expired {
			if left := max(time.Millisecond, p.Spec.ExpiresAt.Sub(now)); soonest == 0 || left < soonest {
				soonest = left
			}
		}
	}
	return soonest
}
