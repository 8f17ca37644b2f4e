package diagnosis

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// byResource splits rules so that each names one resource.
func byResource(rules []policy.Rule) iter.Seq[policy.Rule] {
	return func(yield func(policy.Rule) bool) {
		for _, rule := range rules {
			for resource := range slices.Chunk(rule.Resources, 1) {
				if !yield(policy.Rule{Groups: rule.Groups, Resources: resource, Operations: rule.Operations}) {
					return
				}
			}
		}
	}
}

func (c *policyChecker) namesUnknownResource() (Finding, bool) {
	for rule := range byResource(c.policy.Rules) {
		if c.catalog.namesNothing(rule) {
			return Finding{v1alpha1.ReasonUnknownResource, c.catalog.didYouMean(rule) +
				" The rest of the policy is enforced, and this rule will be too if the resource is installed."}, true
		}
	}
	return Finding{}, false
}

func (c *policyChecker) noRuleCanMatch() (Finding, bool) {
	message, all := c.unmatchableRule()
	return neverMatches(message), all
}

// unmatchableRule describes the first rule that can never match, and reports whether all are like that.
func (c *policyChecker) unmatchableRule() (message string, all bool) {
	all = true
	for rule := range byResource(c.policy.Rules) {
		if why := c.whyRuleNeverMatches(rule); why == "" {
			all = false
		} else if message == "" {
			message = fmt.Sprintf("The rule for %q never matches: %s.", rule.Resources[0], why)
		}
	}
	return message, all
}

// whyRuleNeverMatches returns "" unless the rule names resources, and can match none of them.
func (c *policyChecker) whyRuleNeverMatches(rule policy.Rule) (why string) {
	for i := range c.catalog.resources {
		if s := &c.catalog.resources[i]; rule.Names(s.Resource) {
			cause := c.whyResourceNeverMatches(rule, s)
			if cause == "" {
				return ""
			}
			why = cmp.Or(why, cause)
		}
	}
	return why
}

// whyResourceNeverMatches says why a rule can match no write to one resource that it names.
func (c *policyChecker) whyResourceNeverMatches(rule policy.Rule, s *servedResource) (why string) {
	switch p := c.policy; {
	case !s.namespaced && p.Namespace != "":
		return s.ruleName() + " is cluster-scoped, so write a ClusterRateLimitPolicy"
	case !s.namespaced && p.Spec.NamespaceSelector != nil:
		return s.ruleName() + " is cluster-scoped, so remove namespaceSelector"
	case p.NeedsLabels() && (s.IsConnection() || s.Subresource == "scale" || s.Subresource == "eviction"):
		return s.ruleName() + " carries no labels, so remove objectSelector"
	case len(s.operations) == 0:
		return s.ruleName() + " can only be read, and admission never sees reads"
	}
	for _, operation := range s.operations {
		switch reason := c.exemptions.ForResource(operation, s.Resource); {
		case !rule.Limits(&policy.Write{Operation: operation, Resource: s.Resource}):
		case reason != "" && !c.bansOwnKind(operation, s.Resource):
			why = string(reason)
		case c.policy.Excludes(operation, s.Resource):
			why = "excludeResourceRules excludes all of it"
		default:
			return ""
		}
	}
	switch {
	case why != "":
		return why
	case s.IsEvents() && slices.ContainsFunc(s.operations, rule.HasOperation):
		return "no wildcard matches Events, so write events"
	default:
		return fmt.Sprintf("%s has no %v, so write any of %v as its operations", s.ruleName(), rule.Operations, s.operations)
	}
}

// bansOwnKind reports whether the policy is a ban, and so applies to an operation on one of Sluice's own kinds.
func (c *policyChecker) bansOwnKind(operation v1alpha1.Operation, r policy.Resource) bool {
	return c.policy.IsBan() && r.Group == v1alpha1.GroupName && operation != v1alpha1.OperationDelete
}

// harmlessTypo finds an API group or an exclusion that names nothing. The rest
// of the policy works all the same.
func (c *policyChecker) harmlessTypo() (message string) {
	for _, rule := range slices.Concat(c.policy.Rules, c.policy.ExcludedRules) {
		for group := range slices.Chunk(rule.Groups, 1) {
			if whole := (policy.Rule{Groups: group, Resources: []string{policy.Wildcard}}); c.catalog.namesNothing(whole) {
				return c.catalog.didYouMean(whole)
			}
		}
	}
	for rule := range byResource(c.policy.ExcludedRules) {
		if c.catalog.namesNothing(rule) {
			return "An exclusion does nothing. " + c.catalog.didYouMean(rule)
		}
	}
	return ""
}
