package controllers

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
)

// The checker works out the conditions that each policy should have, and tells the
// statusWriter of those that have changed. It runs after each probe, and whenever a
// replica's record changes.
type checker struct {
	*Options
	changed func(p *policy.Policy, urgent bool)

	catalog    *diagnosis.Catalog
	exemptions *exemption.Table
	diagnosed  map[*policy.Policy]diagnosis.Finding // against catalog and exemptions
}

func (c *checker) Reconcile(ctx context.Context, _ reconcile.Request) (result reconcile.Result, _ error) {
	compiled, registered := c.State.compiled.Load(), c.State.registered.Load()
	if compiled == nil {
		return result, nil
	}
	policies := compiled.policies.Policies()
	if c.Replicas.View().Reachable() {
		c.diagnose(ctx, policies, compiled.exemptions)
	}

	view, results := c.Replicas.View(), make(checks, len(policies))
	for _, p := range policies {
		object := compiled.objects[p.UID]
		next := &checked{facts: health.PolicyFacts{Policy: p, Created: object.created, Change: object.change}}
		if finding, ok := c.diagnosed[p]; ok && (!p.InLosses() || !c.Inventory.Loading()) && registered != nil && registered.policies.Find(p.UID, p.Generation) != nil {
			next.facts.Diagnosis = registered.filters.Amend(finding, p, c.NamespaceLabels)
		}
		next.conditions, results[p.UID] = view.Conditions(&next.facts), next
		if next.conditions.Ready.Reason == "" {
			result.RequeueAfter = c.Intervals.Tick
		}
	}
	before := c.State.checked.Swap(&results)
	for _, p := range policies {
		if old, next := before.of(p).conditions, results[p.UID].conditions; next != old {
			c.changed(p, next.Ready != old.Ready)
		}
	}
	return result, nil
}

// diagnose brings c.diagnosed up to date. It examines a policy again only if the
// policy, the catalog or the exemptions have changed.
func (c *checker) diagnose(ctx context.Context, policies []*policy.Policy, exemptions *exemption.Table) {
	// A policy often comes right after its CRD, so a new one needs a fresher catalog.
	maxAge := c.Intervals.Resources
	if slices.ContainsFunc(policies, func(p *policy.Policy) bool { return c.diagnosed[p].Reason == "" }) {
		maxAge = c.Intervals.Tick
	}
	catalog, err := c.APIServers.Catalog(ctx, maxAge)
	if err != nil {
		return // the observer logs it, and a new policy waits
	}
	if catalog != c.catalog || exemptions != c.exemptions {
		c.catalog, c.exemptions, c.diagnosed = catalog, exemptions, nil
	}

	diagnosed := make(map[*policy.Policy]diagnosis.Finding, len(policies))
	for _, p := range policies {
		finding, ok := c.diagnosed[p]
		if !ok {
			finding = diagnosis.Diagnose(p, exemptions, catalog)
		}
		diagnosed[p] = finding
	}
	c.diagnosed = diagnosed
}
