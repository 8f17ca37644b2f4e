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

func (e *examination) namesUnknownResource() (Finding, bool) {
	for rule := range byResource(e.policy.Rules) {
		if e.catalog.namesNothing(rule) {
			return Finding{v1alpha1.ReasonUnknownResource, e.catalog.didYouMean(rule) +
				" The rest of the policy is enforced, and this rule will be too if the resource is installed."}, true
		}
	}
	return Finding{}, false
}

func (e *examination) hasOnlyDeadRules() (Finding, bool) {
	message, allDead := e.deadRule()
	return neverMatches(message), allDead
}

// deadRule describes the first rule that can never match, and reports whether all are like that.
func (e *examination) deadRule() (message string, allDead bool) {
	allDead = true
	for rule := range byResource(e.policy.Rules) {
		if why := e.whyDead(rule); why == "" {
			allDead = false
		} else if message == "" {
			message = fmt.Sprintf("The rule for %q never matches: %s.", rule.Resources[0], why)
		}
	}
	return message, allDead
}

// whyDead returns "" unless the rule names resources, and can match none of them.
func (e *examination) whyDead(rule policy.Rule) (why string) {
	for i := range e.catalog.resources {
		if s := &e.catalog.resources[i]; rule.Names(s.Resource) {
			obstacle := e.obstacle(rule, s)
			if obstacle == "" {
				return ""
			}
			why = cmp.Or(why, obstacle)
		}
	}
	return why
}

// obstacle says why a rule can match no write to one resource that it names.
func (e *examination) obstacle(rule policy.Rule, s *served) (why string) {
	switch p := e.policy; {
	case !s.namespaced && p.Namespace != "":
		return s.spelled() + " is cluster-scoped, so write a ClusterRateLimitPolicy"
	case !s.namespaced && p.Spec.NamespaceSelector != nil:
		return s.spelled() + " is cluster-scoped, so remove namespaceSelector"
	case p.NeedsLabels() && (s.IsConnection() || s.Subresource == "scale" || s.Subresource == "eviction"):
		return s.spelled() + " carries no labels, so remove objectSelector"
	case len(s.operations) == 0:
		return s.spelled() + " can only be read, and admission never sees reads"
	}
	for _, operation := range s.operations {
		switch reason := e.exemptions.ForResource(operation, s.Resource); {
		case !rule.Limits(&policy.Write{Operation: operation, Resource: s.Resource}):
		case reason != "" && !e.bansOwnKind(operation, s.Resource):
			why = string(reason)
		case e.policy.Excludes(operation, s.Resource):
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
		return fmt.Sprintf("%s has no %v, so write any of %v as its operations", s.spelled(), rule.Operations, s.operations)
	}
}

// bansOwnKind reports whether the policy is a ban, and so applies to an operation on one of Sluice's own kinds.
func (e *examination) bansOwnKind(operation v1alpha1.Operation, r policy.Resource) bool {
	return e.policy.IsBan() && r.Group == v1alpha1.GroupName && operation != v1alpha1.OperationDelete
}

// harmlessTypo finds an API group or an exclusion that names nothing. The rest
// of the policy works all the same.
func (e *examination) harmlessTypo() (message string) {
	for _, rule := range slices.Concat(e.policy.Rules, e.policy.ExcludedRules) {
		for group := range slices.Chunk(rule.Groups, 1) {
			if whole := (policy.Rule{Groups: group, Resources: []string{policy.Wildcard}}); e.catalog.namesNothing(whole) {
				return e.catalog.didYouMean(whole)
			}
		}
	}
	for rule := range byResource(e.policy.ExcludedRules) {
		if e.catalog.namesNothing(rule) {
			return "An exclusion does nothing. " + e.catalog.didYouMean(rule)
		}
	}
	return ""
}
