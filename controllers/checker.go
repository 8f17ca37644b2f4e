package controllers

import (
	"context"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/server/readiness"
)

const (
	catalogMaxAge = 10 * time.Second

	// A policy often comes right after its CRD, so a new one needs a fresher catalog.
	catalogMaxAgeForNewPolicy = time.Second
)

type resourceLister interface {
	ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error)
}

// The checker finds out whether each policy is Ready. It runs whenever the
// registrar has an outcome, which is at least every few seconds.
type checker struct {
	state           *State
	discovery       resourceLister
	namespaceLabels policy.NamespaceLabels
	board           *readiness.Board
	clock           clock.PassiveClock
	changed         func(*policy.Policy)

	catalog    *diagnosis.Catalog
	fetched    time.Time
	exemptions *exemption.Table
	diagnosed  map[*policy.Policy]diagnosis.Finding // against catalog and exemptions
}

func (c *checker) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	outcome := c.state.outcome.Load()
	policies := outcome.policies.Policies()
	if outcome.problem == nil {
		if c.exemptions != outcome.exemptions {
			c.exemptions, c.diagnosed = outcome.exemptions, nil
		}
		if err := c.diagnose(policies); err != nil {
			log.FromContext(ctx).Error(err, "Cannot list the cluster's resources, to check the policies against them")
			return reconcile.Result{RequeueAfter: time.Second}, nil
		}
	}

	entries := make(map[types.UID]readiness.Entry, len(policies))
	var changed []*policy.Policy
	for _, p := range policies {
		entry := readiness.Entry{Generation: p.Generation}
		if outcome.problem == nil {
			entry.Finding = outcome.filters.Amend(c.diagnosed[p], p, c.namespaceLabels)
			if outcome.caveat != "" && entry.Ready() {
				entry.Message += " Sluice could check this through only " + outcome.caveat + "."
			}
		} else if expiry, expired := diagnosis.Expiry(p); expired {
			entry.Finding = expiry
		} else {
			entry.Finding = diagnosis.Finding(*outcome.problem)
		}
		if old, _ := c.board.Get(p.UID); old.Generation != entry.Generation || ownWords(old.Message) != ownWords(entry.Message) {
			changed = append(changed, p)
		}
		entries[p.UID] = entry
	}
	c.board.Publish(entries)
	for _, p := range changed {
		c.changed(p)
	}
	return reconcile.Result{}, nil
}

// diagnose brings c.diagnosed up to date. It examines a policy again only if
// the policy, the catalog or the exemptions have changed.
func (c *checker) diagnose(policies []*policy.Policy) error {
	maxAge := catalogMaxAge
	if slices.ContainsFunc(policies, func(p *policy.Policy) bool { return c.diagnosed[p] == diagnosis.Finding{} }) {
		maxAge = catalogMaxAgeForNewPolicy
	}
	if len(policies) > 0 && c.clock.Since(c.fetched) > maxAge {
		_, lists, err := c.discovery.ServerGroupsAndResources()
		catalog, err := diagnosis.NewCatalog(lists, err)
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(catalog, c.catalog) {
			c.catalog, c.diagnosed = catalog, nil
		}
		c.fetched = c.clock.Now()
	}

	diagnosed := make(map[*policy.Policy]diagnosis.Finding, len(policies))
	for _, p := range policies {
		finding, ok := c.diagnosed[p]
		if !ok {
			finding = diagnosis.Diagnose(p, c.exemptions, c.catalog)
		}
		diagnosed[p] = finding
	}
	c.diagnosed = diagnosed
	return nil
}
