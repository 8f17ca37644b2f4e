// Package controllers turns policies into a snapshot, a webhook registration, the
// conditions that each should have, and its status:
//
//	compiler -> registrar -> checker -> statusWriter
//
// Beside these, the grantWriter writes the status of each grant, the lockoutWriter creates and
// deletes the RateLimitLockout objects, and the storageReader gives the storage guard its readings.
//
// No stage takes a lock. Each runs on one goroutine, publishes an immutable value in
// State and wakes the next, so enforcement never waits on a probe or a status write.
// There is no leader: every replica runs every stage, and every write is idempotent or
// optimistically locked.
package controllers

import (
	"context"
	"errors"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/certs"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/registration/webhookpath"
	"sluice.dev/sluice/internal/stats"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/internal/timing"
)

const (
	// retryInterval is the wait for something that is about to happen.
	retryInterval = 50 * time.Millisecond
	// conflictInterval is the wait after another party has changed an object first.
	conflictInterval = 200 * time.Millisecond
)

// APIServers is what the controllers need of an apiservers.Observer.
type APIServers interface {
	Roster(context.Context) *apiservers.Roster
	Groups() *[]string
	Version() string
	Metrics(ctx context.Context, maxAge time.Duration) *apiservers.Metrics
	Catalog(ctx context.Context, maxAge time.Duration) (*diagnosis.Catalog, error)
	WantStorageSize(bool)
	StorageSize() (int64, apiservers.Problem)
}

// Inventory is what the controllers need of an informers.Inventory.
type Inventory interface {
	Want(bool)
	Loading() bool
}

// Options are the parts that the controllers work with.
type Options struct {
	Client client.Client
	State  *State

	// Namespace is Sluice's own, and Configuration names its ValidatingWebhookConfiguration.
	Namespace, Configuration string
	Protection               exemption.Protection
	NamespaceLabels          policy.NamespaceLabels
	// KeepLabels returns once NamespaceLabels has these keys for every namespace.
	KeepLabels func(context.Context, policy.NamespaceLabelKeys) error
	// GetNamespace returns nil for one that is not known.
	GetNamespace func(name string) *metav1.ObjectMeta
	Inventory    Inventory

	Replicas   *health.Replicas
	Stats      *stats.Table
	APIServers APIServers
	Lockouts   *lockout.Tracker
	Guard      *storageguard.Guard
	Router     *webhookpath.Router
	// Certs is nil when another party keeps the caBundle.
	Certs *certs.Rotator

	// Event makes a Warning Event on a policy.
	Event func(p *policy.Policy, reason, message string)
	// LockoutEvent makes one on a RateLimitLockout.
	LockoutEvent func(name string, uid types.UID, reason, message string)
	// Forget drops a group of buckets.
	Forget func(group string)
	// Draining reports whether this replica is shutting down. It then leaves the
	// registration and the conditions to its successors.
	Draining func() bool

	Clock     clock.PassiveClock
	Intervals timing.Intervals
}

// Setup adds the controllers to a manager. Call the function that it returns whenever
// APIServers has news.
func Setup(mgr manager.Manager, o *Options) (recompile func(), err error) {
	toCompiler, toRegistrar, toChecker, toStatusWriter := newQueue("compiler"), newQueue("registrar"), newQueue("checker"), newQueue("status")
	toCompiler.wake()
	toLockoutWriter := newQueue("lockouts")
	o.Replicas.OnChange, o.Lockouts.OnChange = toChecker.wake, toLockoutWriter.wake
	status, specChanged := newStatusWriter(o), builder.WithPredicates(changesSnapshot())

	toStorageReader := newQueue("storage")
	o.Guard.OnNeedsReading = toStorageReader.wake

	return toCompiler.wake, errors.Join(
		toChecker.runUnwatched(mgr, &checker{Options: o, changed: toStatusWriter.addPolicy}),
		toStorageReader.runUnwatched(mgr, &storageReader{Options: o, changed: toStatusWriter.addPolicy}),
		toLockoutWriter.runUnwatched(mgr, &lockoutWriter{Options: o, changed: toStatusWriter.addPolicy}),
		builder.ControllerManagedBy(mgr).Named("compiler").WithOptions(toCompiler.options()).
			Watches(&rawpolicy.RateLimitPolicy{}, everything(), specChanged).
			Watches(&rawpolicy.ClusterRateLimitPolicy{}, everything(), specChanged).
			Watches(&rawpolicy.RateLimitGrant{}, everything()).
			Watches(&rawpolicy.RateLimitLockout{}, everything()).
			Watches(&rawpolicy.StorageGuard{}, everything(), specChanged).
			Complete(newCompiler(o, func() { toRegistrar.wake(); toStorageReader.wake(); toLockoutWriter.wake() })),
		builder.ControllerManagedBy(mgr).Named("registrar").WithOptions(toRegistrar.options()).
			Watches(&admissionv1.ValidatingWebhookConfiguration{}, everything()).
			Complete(&registrar{Options: o, send: sendProbe, published: toChecker.wake}),
		builder.ControllerManagedBy(mgr).Named("status").WithOptions(toStatusWriter.options()).
			Watches(&rawpolicy.RateLimitPolicy{}, afterUpdate(o.Intervals.Status)).
			Watches(&rawpolicy.ClusterRateLimitPolicy{}, afterUpdate(o.Intervals.Status)).
			Watches(&rawpolicy.StorageGuard{}, afterUpdate(o.Intervals.Status)).
			Complete(status),
		builder.ControllerManagedBy(mgr).Named("grants").For(&rawpolicy.RateLimitGrant{}).
			Complete(&grantWriter{o}),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			status.reportCounts(ctx, toStatusWriter, mgr.GetAPIReader())
			return nil
		})),
	)
}

// afterWrite says when to look again at an object whose status was to be written. It never
// returns the error, because that would back off for minutes, and keep a stale status as long.
func (o *Options) afterWrite(ctx context.Context, next time.Duration, err error) (reconcile.Result, error) {
	switch {
	case apierrors.IsConflict(err):
		next = conflictInterval
	case errors.Is(err, errShortOfStorage):
		return reconcile.Result{RequeueAfter: o.Intervals.Storage, Priority: new(0)}, nil
	case client.IgnoreNotFound(err) != nil && ctx.Err() == nil:
		log.FromContext(ctx).Error(err, "Cannot update the status")
		return reconcile.Result{RequeueAfter: o.Intervals.Status, Priority: new(0)}, nil
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

// keyOf gives the storage guard its kind for a namespace, as its Key does.
func keyOf(p *policy.Policy) client.ObjectKey {
	if p.Guard != nil {
		return client.ObjectKey{Namespace: policy.GuardKind, Name: p.Name}
	}
	return client.ObjectKey{Namespace: p.Namespace, Name: p.Name}
}
