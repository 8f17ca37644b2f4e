package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
)

// DiagnoseGrant says whether a grant is in force, given its policy and the finding
// on that. The policy is nil if there is none.
func DiagnoseGrant(g *policy.Grant, p *policy.Policy, onPolicy Finding, exemptions *exemption.Table, catalog *Catalog) Finding {
	err := g.Err
	if p != nil && p.Err == nil {
		err = g.Check(p)
	}
	switch {
	case err != nil:
		return Finding{v1alpha1.ReasonInvalid, fmt.Sprintf("The grant has no effect: %.500s.", err)}
	case p == nil && g.Spec.Policy.Namespace == "":
		return Finding{v1alpha1.ReasonPolicyNotFound, fmt.Sprintf(
			"There is no ClusterRateLimitPolicy %s. For a RateLimitPolicy, give policy.namespace too.", display.Name(g.PolicyKey()))}
	case p == nil:
		return Finding{v1alpha1.ReasonPolicyNotFound, fmt.Sprintf("There is no RateLimitPolicy %s.", display.Name(g.PolicyKey()))}
	// A policy with an unknown resource enforces its other rules.
	case !onPolicy.Ready() && onPolicy.Reason != v1alpha1.ReasonUnknownResource:
		return Finding{v1alpha1.ReasonPolicyNotReady, fmt.Sprintf("%s is not Ready, with the reason %s.", p, onPolicy.Reason)}
	}
	if p.Spec.IncludeProtected {
		exemptions = exemptions.ForIncludeProtected()
	}
	if why := (&policyChecker{p, exemptions, catalog}).whyGrantNeverMatches(g); why != "" {
		return neverMatches(fmt.Sprintf("%s %s.", p, why))
	}
	switch {
	case g.Spec.Reset:
		return Finding{v1alpha1.ReasonActive, "The budgets were refilled and reopened at " + g.ResetTime.UTC().Format(time.RFC3339) + "."}
	case g.IsUnlimited():
		return Finding{v1alpha1.ReasonActive, "The writers are not limited until " + endOf(g) + ", unless an override gives them a limit of 0."}
	}
	return Finding{v1alpha1.ReasonActive, fmt.Sprintf("The limit is %s per %s until %s, for the writers that have less, but not 0 from an override.",
		p.Amount(g.LimitOn(p).Requests), p.Spec.Period, endOf(g))}
}

func endOf(g *policy.Grant) string { return g.Spec.ExpiresAt.UTC().Format(time.RFC3339) }

// CombineGrantFindings is for a grant that names no policy. It takes the finding of DiagnoseGrant on
// each policy that the grant is on, by name. The grant is in force if it is on one of them.
func CombineGrantFindings(g *policy.Grant, findings map[string]Finding) Finding {
	if g.Err != nil {
		return DiagnoseGrant(g, nil, Finding{}, nil, nil)
	}
	var active []string
	result := neverMatches("There is no cluster policy with a limit above 0.")
	for _, name := range slices.Sorted(maps.Keys(findings)) {
		switch finding := findings[name]; {
		case finding.Ready():
			active = append(active, name)
		case finding.Reason != v1alpha1.ReasonNeverMatches:
			result = finding
		case result.Reason == v1alpha1.ReasonNeverMatches:
			result = neverMatches("No cluster policy limits these writes. For example, " + finding.Message)
		}
	}
	const named = 20
	switch under := strings.Join(active[:min(len(active), named)], ", "); {
	case len(active) > named:
		return Finding{v1alpha1.ReasonActive, fmt.Sprintf("The grant is in force under %s and %d more policies.", under, len(active)-named)}
	case len(active) > 0:
		return Finding{v1alpha1.ReasonActive, "The grant is in force under " + under + "."}
	}
	return result
}

// whyGrantNeverMatches completes a sentence about the policy, or returns "" if the grant may cover one of its writes.
func (c *policyChecker) whyGrantNeverMatches(g *policy.Grant) string {
	p, namespaces, subjects := c.policy, g.Spec.Namespaces, g.Subjects()
	switch only := p.OnlyNamespace(); {
	case len(namespaces) == 0:
	case only != "" && !slices.Contains(namespaces, only):
		return "sees only the namespace " + only + ", which the grant's namespaces leave out"
	case every(namespaces, func(name string) bool { return c.exemptions.ForNamespace(name) != "" }):
		return "never limits the grant's namespaces, which are protected"
	case c.countsOnlyClusterScoped():
		return "counts only cluster-scoped writes, which are in no namespace: name the writer instead"
	}
	if !subjects.Empty() && c.areProtected(subjects) {
		return "never limits the grant's subjects, which are protected"
	}
	if len(subjects.Users) > 0 && len(subjects.Groups) == 0 && every(subjects.Users, c.isLeftOut) {
		return "leaves the grant's subjects out, by its subjects or excludeSubjects"
	}
	return ""
}

func (c *policyChecker) countsOnlyClusterScoped() bool {
	for rule := range byResource(c.policy.Rules) {
		inNamespace := func(s servedResource) bool {
			return rule.Names(s.Resource) && (s.namespaced || c.policy.InLosses() && s.IsNamespaces())
		}
		if slices.ContainsFunc(c.catalog.resources, inNamespace) || !slices.ContainsFunc(c.catalog.resources, func(s servedResource) bool { return rule.Names(s.Resource) }) {
			return false
		}
	}
	return true
}

// isLeftOut reports whether the policy is certain not to match a user. Only a service account's groups follow from its name.
func (c *policyChecker) isLeftOut(user string) bool {
	p, w := c.policy, &policy.Write{User: user, Groups: policy.ImpliedGroups(user)}
	_, _, isAccount := policy.ServiceAccount(user)
	return !strings.Contains(user, policy.Wildcard) &&
		(p.ExcludedSubjects.Name(w) || !p.Subjects.Empty() && !p.Subjects.Name(w) && (isAccount || len(p.Subjects.Groups) == 0))
}
