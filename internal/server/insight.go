package server

import (
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/internal/server/inquiry"
	"sluice.dev/sluice/internal/server/notices"
	"sluice.dev/sluice/internal/server/usage"
)

// An insight is what tells people of single budgets: live figures, and Events for tenants.
type insight struct {
	process *process
	usage   *usage.Table
	sharer  *usage.Sharer // nil without a shared store
	notices *notices.Board
	desk    *inquiry.Desk
}

func newInsight(p *process, mgr manager.Manager, store *store, decider *admission.Decider, policies func() *policy.Snapshot) (*insight, error) {
	i := &insight{process: p, usage: usage.NewTable(policies, p.clock), notices: notices.NewBoard(p.client, p.clock, p.log)}
	i.desk = &inquiry.Desk{Decider: decider, Usage: i.usage, Caveat: i.caveat}
	if store.relay == nil {
		return i, mgr.Add(i.notices)
	}
	i.sharer = usage.Share(i.usage, store.relay.Exchange)
	return i, errors.Join(mgr.Add(i.notices), mgr.Add(i.sharer))
}

func (i *insight) observe(w *policy.Write, d *admission.Decision) {
	i.usage.Observe(w, d)
	i.notices.Observe(w, d)
}

func (i *insight) caveat() string {
	isApart := func(f faults.Fault) bool { return f.Reason == v1alpha1.ReasonPerReplicaCounts }
	switch {
	case slices.ContainsFunc(i.process.journal.Current(), isApart):
		return "Several replicas count apart, with no shared store, and these are the figures of only one."
	case i.sharer != nil && i.sharer.FailedAt() != nil:
		return "The shared store was unavailable at " + faults.Stamp(*i.sharer.FailedAt()) + ", so these figures may lack other replicas' writes of that time."
	}
	return ""
}
