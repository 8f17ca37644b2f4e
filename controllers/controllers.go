// Package controllers works out what is never limited, and then turns policies into
// a snapshot, a webhook registration, a finding on each policy and its status:
//
//	surveyor -> compiler -> registrar -> checker -> statusWriter
//
// Beside these, the grantKeeper writes the status of each grant.
//
// Each stage publishes an immutable value and nudges the next, so enforcement
// never waits on a probe or a status write. There is no leader: every replica
// runs every stage, and every write is idempotent or optimistically locked.
package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/internal/apigroups"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
)

// Setup adds the controllers to a manager.
func Setup(mgr manager.Manager, o Options) (*State, error) {
	resources, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	state, c := &State{}, client.WithFieldOwner(mgr.GetClient(), "sluice")
	clock := o.clock()

	var toSurveyor, toCompiler, toRegistrar, toChecker, toStatusWriter inbox
	toSurveyor.addEverything()
	statusWriter := &statusWriter{
		client: c, policies: state.Policies, readiness: o.Readiness, tally: o.Tally,
		lockoutsSaved: map[types.UID]time.Time{},
		journal:       o.Journal, lockouts: o.Lockouts, storageTrouble: o.Storage.Trouble, draining: o.Draining, clock: clock,
	}
	everything := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{}}
	})
	specChanged := builder.WithPredicates(changesSnapshot())
	o.Lockouts.OnChange = toStatusWriter.addUrgently

	err = errors.Join(
		builder.ControllerManagedBy(mgr).Named("surveyor").WatchesRawSource(&toSurveyor).
			Complete(&surveyor{
				listGroups: func(ctx context.Context) ([]string, error) { return apigroups.List(ctx, resources.RESTClient()) },
				protection: o.Protection, exemptions: o.Exemptions, published: toCompiler.addEverything,
			}),
		builder.ControllerManagedBy(mgr).Named("compiler").WatchesRawSource(&toCompiler).
			Watches(&rawpolicy.RateLimitPolicy{}, everything, specChanged).
			Watches(&rawpolicy.ClusterRateLimitPolicy{}, everything, specChanged).
			Watches(&rawpolicy.RateLimitGrant{}, everything).
			Complete(&compiler{
				lockouts: o.Lockouts, storage: o.Storage, clock: clock, again: toCompiler.addEverything,
				client: c, state: state, exemptions: o.Exemptions.Load, tally: o.Tally, forget: o.Forget,
				formerGroups: map[types.UID][]string{}, foundPredecessor: o.Peers.SetPredecessor, published: toRegistrar.addEverything,
			}),
		builder.ControllerManagedBy(mgr).Named("registrar").WatchesRawSource(&toRegistrar).
			Watches(&admissionv1.ValidatingWebhookConfiguration{}, everything).
			Complete(&registrar{
				client: c, state: state, namespace: o.Namespace, configuration: o.Configuration, exemptions: o.Exemptions.Load,
				roster: o.APIServers.Roster, send: sendProbe, lacks: o.Journal.Lacks, answered: o.Peers.Answered,
				paths: o.Routes, certs: o.Certs, draining: o.Draining, clock: clock, published: toChecker.addEverything,
			}),
		builder.ControllerManagedBy(mgr).Named("checker").WatchesRawSource(&toChecker).
			Complete(&checker{
				state: state, discovery: resources, namespaceLabels: o.NamespaceLabels,
				board: o.Readiness, clock: clock, changed: toStatusWriter.addUrgently,
			}),
		builder.ControllerManagedBy(mgr).Named("status").WatchesRawSource(&toStatusWriter).
			Watches(&rawpolicy.RateLimitPolicy{}, afterStatusInterval()).
			Watches(&rawpolicy.ClusterRateLimitPolicy{}, afterStatusInterval()).
			Complete(statusWriter),
		builder.ControllerManagedBy(mgr).Named("grants").For(&rawpolicy.RateLimitGrant{}).
			Complete(&grantKeeper{client: c, policies: state.Policies, readiness: o.Readiness, lockouts: o.Lockouts, draining: o.Draining, clock: clock}),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			wait.Until(func() { statusWriter.forEachWithNews(toStatusWriter.addPolicy) }, newsInterval, ctx.Done())
			statusWriter.flush(context.WithoutCancel(ctx), mgr.GetAPIReader())
			return nil
		})),
	)
	if err != nil {
		return nil, fmt.Errorf("setting up the controllers: %w", err)
	}
	return state, nil
}

func keyOf(p *policy.Policy) client.ObjectKey {
	return client.ObjectKey{Namespace: p.Namespace, Name: p.Name}
}
