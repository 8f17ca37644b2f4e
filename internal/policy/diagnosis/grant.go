package diagnosis

import (
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
)

// DiagnoseGrant says whether a grant is in force, given its policy and the finding
// on that. The policy is nil if there is none.
func DiagnoseGrant(g *policy.Grant, p *policy.Policy, onPolicy Finding) Finding {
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
	case p.Namespace != "" && len(g.Spec.Namespaces) > 0 && !slices.Contains(g.Spec.Namespaces, p.Namespace):
		return neverMatches(fmt.Sprintf("%s sees only its own namespace, which the grant's namespaces leave out.", p))
	// A policy with an unknown resource enforces its other rules.
	case !onPolicy.Ready() && onPolicy.Reason != v1alpha1.ReasonUnknownResource:
		return Finding{v1alpha1.ReasonPolicyNotReady, fmt.Sprintf("%s is not Ready, with the reason %s.", p, onPolicy.Reason)}
	case g.Spec.Reset:
		return Finding{v1alpha1.ReasonActive, "The budgets were refilled and reopened at " + g.ResetTime.UTC().Format(time.RFC3339) + "."}
	}
	return Finding{v1alpha1.ReasonActive, fmt.Sprintf("The limit is %s per %s until %s, for the writers that no newer grant covers.", p.Amount(g.LimitOn(p).Requests), p.Spec.Period, g.Spec.ExpiresAt.UTC().Format(time.RFC3339))}
}
