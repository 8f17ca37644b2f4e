package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"sluice.dev/sluice/api/v1alpha1"
)

// Wildcard stands for any group, resource or subresource.
const Wildcard = "*"

// A Rule is a resource rule with its defaults filled in.
type Rule struct {
	Groups     []string
	Resources  []string
	Operations []v1alpha1.Operation
}

func (c *compiler) rules(path *field.Path, rules []v1alpha1.ResourceRule, defaultOperation v1alpha1.Operation) []Rule {
	compiled := make([]Rule, len(rules))
	for i, r := range rules {
		compiled[i] = Rule{Groups: r.APIGroups, Resources: r.Resources, Operations: r.Operations}
		if len(r.APIGroups) == 0 {
			compiled[i].Groups = []string{Wildcard}
		}
		if len(r.Operations) == 0 {
			compiled[i].Operations = []v1alpha1.Operation{defaultOperation}
		}
		for j, operation := range r.Operations {
			oneOf(c, path.Index(i).Child("operations").Index(j), operation,
				v1alpha1.OperationCreate, v1alpha1.OperationUpdate, v1alpha1.OperationDelete, v1alpha1.OperationConnect, v1alpha1.OperationAll)
		}
	}
	return compiled
}

// Names reports whether the rule names a resource, if only by a wildcard.
func (r Rule) Names(resource Resource) bool { return r.names(resource, true) }

// Limits reports whether the rule, as one of a policy's resourceRules, matches.
func (r Rule) Limits(w *Write) bool {
	return r.HasOperation(w.Operation) && r.names(w.Resource, w.MatchesWildcards())
}

func (r Rule) excludes(operation v1alpha1.Operation, resource Resource) bool {
	return r.HasOperation(operation) && r.Names(resource)
}

// HasOperation reports whether the rule covers an operation.
func (r Rule) HasOperation(operation v1alpha1.Operation) bool {
	return slices.Contains(r.Operations, operation) || slices.Contains(r.Operations, v1alpha1.OperationAll)
}

func (r Rule) names(resource Resource, byWildcard bool) bool {
	inGroup := func(group string) bool {
		return group == Wildcard || group == resource.Group ||
			resource.IsEvents() && Resource{Group: group, Name: resource.Name}.IsEvents()
	}
	isResource := func(written string) bool {
		name, sub, _ := strings.Cut(written, "/")
		return (name == resource.Name || byWildcard && name == Wildcard) && (sub == resource.Subresource || sub == Wildcard)
	}
	return slices.ContainsFunc(r.Resources, isResource) && slices.ContainsFunc(r.Groups, inGroup)
}

// Excludes reports whether the policy's excludeResourceRules match.
func (p *Policy) Excludes(operation v1alpha1.Operation, resource Resource) bool {
	return slices.ContainsFunc(p.ExcludedRules, func(r Rule) bool { return r.excludes(operation, resource) })
}

func (p *Policy) limits(w *Write) bool { return p.limitsFully(w) || p.ChargesOnlyGrowth(w) }

func (p *Policy) limitsFully(w *Write) bool {
	return slices.ContainsFunc(p.Rules, func(r Rule) bool { return r.Limits(w) })
}

// ChargesOnlyGrowth reports whether w is a workload controller's update that only
// a wildcard names, under a policy in bytes. It pays for what it adds to the object.
func (p *Policy) ChargesOnlyGrowth(w *Write) bool {
	if !p.InBytes() || w.Operation != v1alpha1.OperationUpdate || !IsWorkloadController(w.User) || p.limitsFully(w) {
		return false
	}
	return p.limitsFully(&Write{Operation: w.Operation, Resource: w.Resource})
}
