package controllers

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/storageguard"
)

// maxFormerGroups keeps a tenant who edits a policy in a loop from filling the memory.
const maxFormerGroups = 3

// The compiler publishes a new snapshot whenever a policy or its runtime state changes.
// It also keeps the exemptions in step with the products that the cluster runs, such as
// a network plugin that is installed after Sluice.
type compiler struct {
	*Options
	published func()

	apiGroups    *[]string              // that the exemptions were made for
	formerGroups map[types.UID][]string // of buckets, oldest first
}

func newCompiler(o *Options, published func()) *compiler {
	return &compiler{Options: o, published: published, formerGroups: map[types.UID][]string{}}
}

func (c *compiler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	apiGroups := c.APIServers.Groups()
	if apiGroups == nil {
		return reconcile.Result{}, nil // nothing may be enforced before it is known what to spare
	}
	objects, grantObjects, err := listAll(ctx, c.Client)
	var guards rawpolicy.StorageGuardList
	var lockouts rawpolicy.RateLimitLockoutList
	if err := errors.Join(err, c.Client.List(ctx, &guards, client.UnsafeDisableDeepCopy), c.Client.List(ctx, &lockouts, client.UnsafeDisableDeepCopy)); err != nil {
		return reconcile.Result{}, err
	}
	previous := ptr.Deref(c.State.compiled.Load(), compiled{})
	next := &compiled{exemptions: previous.exemptions, objects: make(map[types.UID]objectFacts, len(objects))}

	var loaded health.Versions
	track := func(object *metav1.ObjectMeta, conditions []metav1.Condition, version health.Versions) {
		loaded = loaded.Max(version)
		next.objects[object.UID] = factsOf(object, conditions, version, previous.objects[object.UID], c.Clock.Now())
	}
	grants := make([]*policy.Grant, len(grantObjects))
	for i := range grantObjects {
		object := &grantObjects[i]
		if grants[i] = previous.policies.FindGrant(object.UID); !isCompiledFrom(grants[i], object) {
			grants[i] = policy.CompileGrant(&object.ObjectMeta, object.Spec, &object.Status)
		}
		track(&object.ObjectMeta, object.Status.Conditions, health.Versions{Grants: versionOf(&object.ObjectMeta)})
	}
	policies, listed := make([]*policy.Policy, len(objects)), map[*policy.Policy][]v1alpha1.Lockout{}
	for i, object := range objects {
		if policies[i] = c.compile(object, grants); policies[i].Lockout > 0 && policies[i].Err == nil {
			listed[policies[i]] = object.Status.Lockouts
		}
		version := health.Versions{Policies: versionOf(&object.ObjectMeta)}
		if object.Namespace == "" {
			version = health.Versions{ClusterPolicies: version.Policies}
		}
		track(&object.ObjectMeta, object.Status.Conditions, version)
	}

	// No policy may act, or be Ready, before the labels that it reads are there.
	if err := c.KeepLabels(ctx, policy.NamespaceLabelKeysOf(policies)); err != nil {
		return reconcile.Result{}, err
	}
	for i := range guards.Items { // the CRD allows only one
		object := &guards.Items[i].Object
		p := c.compileSpec(object, policy.CompileGuard)
		platform := storageguard.Platform{Version: c.APIServers.Version(), APIGroups: *apiGroups, SystemLabels: c.NamespaceLabels(metav1.NamespaceSystem)}
		next.guard.quota, next.guard.quotaSource = platform.Quota(p.Guard.Quota)
		policies, next.guard.stored = append(policies, p), reportIn(&object.Storage)
		track(&object.ObjectMeta, object.Status.Conditions, health.Versions{Guards: versionOf(&object.ObjectMeta)})
	}
	if apiGroups != c.apiGroups {
		c.apiGroups, next.exemptions = apiGroups, exemption.NewTable(c.Protection, *apiGroups)
	}
	c.Inventory.Want(slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.InLosses() && p.Err == nil }))
	next.policies, next.lockouts = policy.NewSnapshot(policies, grants...), decodeLockouts(lockouts.Items, previous.lockouts)
	c.Lockouts.Load(next.policies, next.lockouts, listed, c.Clock.Now())
	next.lockoutCondition = c.lockoutCondition(next)
	c.publish(&previous, next)
	c.Replicas.Update(func(own *health.Record) { own.Loaded = &loaded })
	c.followStorage(policies)
	return reconcile.Result{RequeueAfter: c.untilNextRun(policies)}, nil
}

func listAll(ctx context.Context, cache client.Reader) (policies []*rawpolicy.Object, _ []rawpolicy.RateLimitGrant, _ error) {
	var namespaced rawpolicy.RateLimitPolicyList
	var cluster rawpolicy.ClusterRateLimitPolicyList
	var grants rawpolicy.RateLimitGrantList
	for _, list := range []client.ObjectList{&namespaced, &cluster, &grants} {
		if err := cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, nil, err
		}
	}
	for i := range namespaced.Items {
		policies = append(policies, &namespaced.Items[i].Object)
	}
	for i := range cluster.Items {
		policies = append(policies, &cluster.Items[i].Object)
	}
	return policies, grants.Items, nil
}

func versionOf(object *metav1.ObjectMeta) uint64 {
	version, _ := strconv.ParseUint(object.ResourceVersion, 10, 64) // that of a custom resource is etcd's revision
	return version
}

// factsOf keeps the version at which a generation was first seen, since writes of the
// status raise it. Once an object has been Ready, every replica has that generation.
func factsOf(object *metav1.ObjectMeta, conditions []metav1.Condition, version health.Versions, known objectFacts, now time.Time) objectFacts {
	// A version goes back only when etcd is restored.
	if known.change.Seen.IsZero() || known.generation != object.Generation || !version.Includes(known.change.Versions) {
		known = objectFacts{object.Generation, object.CreationTimestamp.Time, health.Change{Versions: version, Seen: now}}
	}
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	if ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == object.Generation {
		known.change.Versions = health.Versions{}
	}
	return known
}

func isCompiledFrom(g *policy.Grant, object *rawpolicy.RateLimitGrant) bool {
	return g != nil && g.Generation == object.Generation && g.ResetTime.IsZero() == (object.Status.ResetTime == nil)
}

// compileSpec compiles a generation only once.
func (c *compiler) compileSpec(object *rawpolicy.Object, compile func(*metav1.ObjectMeta, []byte) *policy.Policy) *policy.Policy {
	if p := c.State.Policies().Find(object.UID, object.Generation); p != nil && p.CompiledFrom(object.Spec) {
		return p
	}
	return compile(&object.ObjectMeta, object.Spec)
}

// compile returns the same policy while its generation and its state last.
func (c *compiler) compile(object *rawpolicy.Object, grants []*policy.Grant) *policy.Policy {
	before, p := c.State.Policies().FindAny(object.UID), c.compileSpec(object, policy.Compile)
	state := policy.RuntimeState{Expired: p.ExpiredAt(c.Clock.Now()), Grants: policy.GrantsOn(p, grants)}
	if p.StorageAbove > 0 {
		// Just under the threshold, the state depends on what it was. Every replica takes
		// that from the status, so that all agree. While the size is unknown, it stays.
		state.Standby = object.Status.StorageBrake != v1alpha1.BrakeEngaged
		if size, _ := c.APIServers.StorageSize(); size > 0 {
			state.Standby = p.BelowThreshold(size, state.Standby)
		} else if before != nil {
			state.Standby = before.BrakeState() != v1alpha1.BrakeEngaged
		}
	}
	return p.WithState(state)
}

func (c *compiler) followStorage(policies []*policy.Policy) {
	c.APIServers.WantStorageSize(slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.StorageAbove > 0 && p.Err == nil }))
	_, problem := c.APIServers.StorageSize()
	c.Replicas.Set(health.Fault{Cause: health.StorageSizeUnknown, Detail: string(problem)}, problem != "")
}

func (c *compiler) publish(previous, next *compiled) {
	if next.policies.Equal(previous.policies) && next.exemptions == previous.exemptions {
		next.policies = previous.policies
		c.State.compiled.Store(next)
		if !slices.Equal(next.lockouts, previous.lockouts) || next.lockoutCondition != previous.lockoutCondition {
			c.published()
		}
		return
	}
	c.Stats.Track(next.policies)
	c.State.compiled.Store(next)
	if previous.policies != nil {
		for _, p := range previous.policies.Policies() {
			c.tidy(p, next.policies.FindAny(p.UID))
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
		c.Forget(group)
	}
}

// untilNextRun returns the time until a policy expires, which changes its registration and
// its status. That is a heartbeat at most, so that the record's versions take in writes of
// the status. A replica that starts later cannot tell those from edits.
func (c *compiler) untilNextRun(policies []*policy.Policy) time.Duration {
	soonest := c.Intervals.Heartbeat
	for _, p := range policies {
		if p.Spec.ExpiresAt != nil && !p.State.Expired {
			soonest = min(soonest, max(time.Millisecond, p.Spec.ExpiresAt.Sub(c.Clock.Now())))
		}
	}
	return soonest
}
