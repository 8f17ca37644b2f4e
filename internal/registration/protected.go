package registration

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
)

// selectProtected returns the protected writes that valid policies can limit. There are no rules if there are none.
func selectProtected(policies []*policy.Policy, exemptions *exemption.Table) (rules []admissionv1.RuleWithOperations, _ clause.Clause) {
	var limitable []clause.Clause
	if including := filter(policies, func(p *policy.Policy) bool { return p.Spec.IncludeProtected }); len(including) > 0 {
		rules = cover(including).rules()
		limitable = append(limitable, clause.All(mayMatch(including), exemptions.Clause(), clause.Not(exemptions.VitalClause())))
	}
	if bans := filter(policies, bansOwnKinds); len(bans) > 0 {
		// The rule is narrow, so that a ban costs the API server nothing more for any other write.
		rules = append(rules, ruleFor(target{v1alpha1.GroupName, "*/*"}, sets.New(admissionv1.OperationAll), admissionv1.AllScopes))
		includeProtected := slices.ContainsFunc(bans, func(p *policy.Policy) bool { return p.Spec.IncludeProtected })
		banned := withBuilder(bans, func(b celBuilder) clause.Clause { return b.narrowest(bans, maxBansSize).Clause })
		limitable = append(limitable, clause.All(exemptions.BanClause(includeProtected), banned))
	}
	// A prune can reach the policy within milliseconds of its lockout, so this is there beforehand.
	if slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.Lockout > 0 && p.Enforces() }) {
		rules = append(rules, endingRules()...)
		limitable = append(limitable, clause.All(clause.ResourceName(endingRules()[0].Resources...), clause.Subresource(""), exemptions.BanClause(true)))
	}
	return rules, clause.Any(limitable...)
}

// bansOwnKinds reports whether a policy is a ban with a rule for one of Sluice's own kinds.
func bansOwnKinds(p *policy.Policy) bool {
	return p.IsBan() && slices.ContainsFunc(p.Rules, func(rule policy.Rule) bool {
		for _, name := range []string{"ratelimitpolicies", "clusterratelimitpolicies", "ratelimitgrants"} {
			for _, subresource := range []string{"", "status"} {
				if rule.Names(policy.Resource{Group: v1alpha1.GroupName, Name: name, Subresource: subresource}) {
					return true
				}
			}
		}
		return false
	})
}

func filter(policies []*policy.Policy, keep func(*policy.Policy) bool) []*policy.Policy {
	return slices.DeleteFunc(slices.Clone(policies), func(p *policy.Policy) bool { return !keep(p) })
}
