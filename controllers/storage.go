package controllers

import (
	"cmp"
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/storageguard"
)

// The storageReader gives the storage guard its settings and its readings, and puts what
// the guard knows into the replica's record.
type storageReader struct {
	*Options
	changed func(p *policy.Policy, urgent bool)

	last  *apiservers.Metrics
	state v1alpha1.StorageState // of all replicas
}

func (r *storageReader) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	c := r.State.compiled.Load()
	if c == nil {
		return reconcile.Result{}, nil
	}
	p := c.policies.Guard()
	if p == nil {
		r.Guard.TurnOff()
		r.last = nil
		r.publish(&storageguard.Report{Known: true, HasCounts: true}, "")
		return reconcile.Result{}, nil
	}

	r.Guard.Configure(storageguard.Settings{
		Quota: c.guard.quota, Stated: c.guard.quotaSource == storageguard.SourceSpec, Assumed: c.guard.quotaSource == storageguard.SourceAssumed,
		MaxObjects: p.Guard.MaxObjects, Replicas: r.Replicas.View().Answering(), Enforce: p.Enforces(),
	}, c.guard.stored)

	maxAge := r.Intervals.Metrics
	if r.last == nil || r.Guard.NeedsReading() {
		maxAge = r.Intervals.Tick
	} else if r.state != v1alpha1.StorageOpen {
		maxAge = r.Intervals.Storage
	}
	metrics := r.APIServers.Metrics(ctx, maxAge)
	isNew := metrics != r.last
	if r.last = metrics; isNew {
		r.Guard.Read(metrics.Storage())
	}

	r.publish(r.Guard.Report(r.Clock.Now()), c.guard.quotaSource)
	if state := r.Replicas.View().StorageState(); isNew || state != r.state {
		r.changed(p, state != r.state)
		r.state = state
	}
	return reconcile.Result{RequeueAfter: r.Intervals.Tick}, nil
}

func (r *storageReader) publish(report *storageguard.Report, quotaSource string) {
	problem := apiservers.Filtered
	if r.last != nil {
		problem = cmp.Or(r.last.Problem, problem)
	}
	r.Replicas.Update(func(own *health.Record) { own.Storage = report.State })
	r.Replicas.Set(health.Fault{Cause: health.GuardSizeUnknown, Detail: string(problem)}, !report.Known)
	r.Replicas.Set(health.Fault{Cause: health.QuotaWrong, Count: report.Quota}, report.QuotaIsWrong)
	r.Replicas.Set(health.Fault{Cause: health.UnguardedGrowth}, report.Unexplained > 0)
	r.Replicas.Set(health.Fault{Cause: health.QuotaAssumed}, quotaSource == storageguard.SourceAssumed && !report.QuotaIsWrong)
	r.Replicas.Set(health.Fault{Cause: health.ObjectsUnknown}, report.Known && !report.HasCounts)
}

// largePolicy is several times the size of a policy with a full status.
const largePolicy = 64 << 10

var errShortOfStorage = errors.New("the storage guard has no room to store this large policy again")

// hasRoomFor asks the storage guard before Sluice writes the status of a tenant's large policy.
// etcd then stores the whole policy again, and the API server does not ask about Sluice's own writes.
func (o *Options) hasRoomFor(p *policy.Policy, size int) bool {
	guard := o.State.Policies().Guard()
	if guard == nil || p.Namespace == "" || size < largePolicy {
		return true
	}
	verdict := o.Guard.Admit(storageguard.Write{
		At: o.Clock.Now(), Namespace: p.Namespace, Resource: "ratelimitpolicies." + v1alpha1.GroupName, Name: p.Name, Stored: size, Replaced: size,
	})
	return verdict.Cause == "" || !guard.Enforces()
}
