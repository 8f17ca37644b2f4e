package validate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli/builtin"
	"sluice.dev/sluice/internal/cli/policyfile"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
)

// check reports the problems for which the API server would refuse a manifest, and adds
// those that Sluice would show in a Ready condition.
func check(set *policyfile.Set, refused []policyfile.Problem, exemptions *exemption.Table, now time.Time) (*report, error) {
	r := &report{Policies: len(set.Policies), Grants: len(set.Grants), Guard: set.Guard != nil, Skipped: len(set.Skipped), Problems: []problem{}}
	for _, p := range refused {
		r.add(severityError, p)
	}
	resources := slices.Concat(builtin.Resources(), set.CustomResources)
	unlisted := r.unlistedGroups(set, resources)
	catalog, err := diagnosis.NewCatalog(resources, &discovery.ErrGroupDiscoveryFailed{Groups: unlisted})
	if err != nil {
		return nil, err
	}

	byKey := map[string]*policy.Policy{}
	for _, p := range set.Policies {
		byKey[p.Key()] = p
		manifest := set.Manifests[p.Key()]
		if finding, expired := diagnosis.Expiry(p.WithState(policy.RuntimeState{Expired: p.ExpiredAt(now)})); expired {
			r.add(severityWarning, manifest.Problem("spec.expiresAt", finding.Message))
		}
		for _, defect := range diagnosis.Defects(p, exemptions, catalog) {
			s := severityError
			if defect.Harmless {
				s = severityWarning
			}
			r.add(s, manifest.Problem(defect.Field, defect.Message))
		}
	}
	for _, g := range set.Grants {
		r.checkGrant(g, byKey[g.PolicyKey()], exemptions, catalog, now)
	}
	r.sort()
	return r, nil
}

// unlistedGroups returns the API groups that the rules name and that may well exist, although
// neither Kubernetes nor the files say what is in them. It warns of each use of one.
func (r *report) unlistedGroups(set *policyfile.Set, resources []*metav1.APIResourceList) map[schema.GroupVersion]error {
	listed := sets.New[string]()
	for _, list := range resources {
		listed.Insert(schema.FromAPIVersionAndKind(list.GroupVersion, "").Group)
	}
	// The group of a CRD must have a dot, and one that is one letter away from a known group is a typo.
	mayExist := func(group string) bool {
		return !listed.Has(group) && (slices.Contains(set.APIGroups, group) || strings.Contains(group, ".") &&
			!slices.ContainsFunc(listed.UnsortedList(), func(known string) bool { return levenshtein.ComputeDistance(group, known) <= 1 }))
	}
	unlisted := map[schema.GroupVersion]error{}
	for _, p := range set.Policies {
		for i, rule := range slices.Concat(p.Rules, p.ExcludedRules) {
			for j, group := range rule.Groups {
				if !mayExist(group) {
					continue
				}
				if unlisted[schema.GroupVersion{Group: group}] = nil; i < len(p.Rules) {
					r.add(severityWarning, set.Manifests[p.Key()].Problem(fmt.Sprintf("spec.resourceRules[%d].apiGroups[%d]", i, j),
						fmt.Sprintf("The rule is not checked, because the API group %q is not built in. To check it, add the group's CRDs with -f.", group)))
				}
			}
		}
	}
	return unlisted
}

// checkGrant checks a grant against its policy. That is nil if the files do not have it,
// which is only a warning, because the cluster may.
func (r *report) checkGrant(g policyfile.Grant, p *policy.Policy, exemptions *exemption.Table, catalog *diagnosis.Catalog, now time.Time) {
	if at := g.Spec.ExpiresAt; at != nil && !now.Before(at.Time) {
		r.add(severityWarning, g.Problem("spec.expiresAt", "The grant has expired, so Sluice would delete it."))
	}
	if g.PolicyKey() == "" {
		return // it is on whichever policies the cluster has
	}
	if p == nil {
		r.add(severityWarning, g.Problem("spec.policy", "The files have no valid policy "+g.PolicyKey()+", so the grant is not checked against it."))
	} else if finding := diagnosis.DiagnoseGrant(g.Grant, p, diagnosis.Finding{Reason: v1alpha1.ReasonActive}, exemptions, catalog); !finding.Ready() {
		r.add(severityError, g.Problem("spec", finding.Message))
	}
}
