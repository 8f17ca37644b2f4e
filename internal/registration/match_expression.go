package registration

import (
	"maps"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/losses"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
)

// A matchExpression is a clause that holds for every write that some policies match,
// whatever their namespace and their label selectors say.
type matchExpression struct {
	clause.Clause
	size int
}

// A celBuilder turns rules into clauses.
type celBuilder struct {
	// byWildcard holds for the writes that a wildcard in resourceRules can match.
	byWildcard, byWildcardInBytes clause.Clause
}

// withBuilder returns what build makes with a builder for some policies. The builder's
// clauses are variables, so the CEL has the text of each only once.
func withBuilder(policies []*policy.Policy, build func(celBuilder) clause.Clause) clause.Clause {
	return clause.Let("wildcard", byWildcard(v1alpha1.OperationUpdate, v1alpha1.OperationDelete), func(wildcard clause.Clause) clause.Clause {
		if !slices.ContainsFunc(policies, (*policy.Policy).InBytes) {
			return build(celBuilder{byWildcard: wildcard})
		}
		return clause.Let("wildcardInBytes", byWildcard(v1alpha1.OperationDelete), func(inBytes clause.Clause) clause.Clause {
			return build(celBuilder{byWildcard: wildcard, byWildcardInBytes: inBytes})
		})
	})
}

// narrowest returns the narrowest matchExpression that is at most of the given size.
func (b celBuilder) narrowest(policies []*policy.Policy, maxSize int) matchExpression {
	forGroups := sizeOfGroups(policies)
	if r := newMatchExpression(b.exactly(policies), forGroups); r.size <= maxSize {
		return r
	}
	anyRule := b.anyRule(policies)
	if r := newMatchExpression(clause.All(anySubject(policies), anyRule), forGroups); r.size <= maxSize {
		return r
	}
	if r := newMatchExpression(anyRule, 0); r.size <= maxSize {
		return r
	}
	if r := newMatchExpression(coarseMatch(policies), 0); r.size <= maxSize {
		return r
	}
	return widest(policies)
}

// exactly tests all that each policy does. Policies that differ only in their subjects,
// such as bans on single accounts, share one list of subjects.
func (b celBuilder) exactly(policies []*policy.Policy) clause.Clause {
	rests, sharing := map[string]clause.Clause{}, map[string][]*policy.Policy{}
	for _, p := range policies {
		rest := clause.All(b.limits(p.Rules, p.InBytes()), clause.Not(excludes(p.ExcludedRules)), clause.Not(names(p.ExcludedSubjects)))
		if p.InLosses() {
			rest = clause.All(rest, clause.Not(losses.IsOf(losses.Transient)))
		}
		text := rest.CEL()
		rests[text], sharing[text] = rest, append(sharing[text], p)
	}
	var terms []clause.Clause
	for _, text := range slices.Sorted(maps.Keys(rests)) {
		terms = append(terms, clause.All(anySubject(sharing[text]), rests[text]))
	}
	return clause.Any(terms...)
}

func anySubject(policies []*policy.Policy) clause.Clause {
	var all policy.Subjects
	for _, p := range policies {
		if p.Subjects.Empty() {
			return clause.Always
		}
		all.Users, all.Groups = append(all.Users, p.Subjects.Users...), append(all.Groups, p.Subjects.Groups...)
	}
	return names(all)
}

func names(subjects policy.Subjects) clause.Clause {
	return clause.Any(clause.User(subjects.Users...), clause.InGroup(subjects.Groups...))
}

// anyRule merges the rules that differ only in their resources.
func (b celBuilder) anyRule(policies []*policy.Policy) clause.Clause {
	merged := map[string]policy.Rule{}
	for _, p := range policies {
		for _, rule := range p.Rules {
			key := clause.All(clause.APIGroup(rule.Groups...), clause.Operation(rule.Operations...)).CEL()
			merged[key] = policy.Rule{Groups: rule.Groups, Operations: rule.Operations, Resources: append(merged[key].Resources, rule.Resources...)}
		}
	}
	var rules []policy.Rule
	for _, key := range slices.Sorted(maps.Keys(merged)) {
		rules = append(rules, merged[key])
	}
	return b.limits(rules, slices.ContainsFunc(policies, (*policy.Policy).InBytes))
}

// coarseMatch keeps only which resources and which operations the rules name.
func coarseMatch(policies []*policy.Policy) clause.Clause {
	var names []string
	var operations []v1alpha1.Operation
	for _, p := range policies {
		for _, rule := range p.Rules {
			operations = append(operations, rule.Operations...)
			for _, resource := range rule.Resources {
				name, _, _ := strings.Cut(resource, "/")
				names = append(names, name)
			}
		}
	}
	resources := widest(policies).Clause
	if !slices.Contains(names, policy.Wildcard) {
		resources = clause.ResourceName(names...)
	}
	return clause.All(resources, clause.Operation(operations...))
}

// widest leaves the narrowing to the webhook's rules. It still spares Events,
// which the rules' wildcards take in, unless a policy names them.
func widest(policies []*policy.Policy) matchExpression {
	for _, p := range policies {
		for _, rule := range p.Rules {
			if slices.ContainsFunc(rule.Resources, func(r string) bool { return r == "events" || strings.HasPrefix(r, "events/") }) {
				return newMatchExpression(clause.Always, 0)
			}
		}
	}
	return newMatchExpression(clause.Not(isEvents()), 0)
}

// limits is the clause for resourceRules. In bytes, a wildcard also takes in the updates of
// workload controllers, which pay for what they add.
func (b celBuilder) limits(rules []policy.Rule, inBytes bool) clause.Clause {
	if inBytes {
		return matches(rules, b.byWildcardInBytes)
	}
	return matches(rules, b.byWildcard)
}

func excludes(rules []policy.Rule) clause.Clause { return matches(rules, clause.Always) }

// matches is policy.Rule's matching as a clause. A property test checks that the two agree.
func matches(rules []policy.Rule, byWildcard clause.Clause) clause.Clause {
	var terms []clause.Clause
	for _, rule := range rules {
		inGroup := clause.APIGroup(rule.Groups...)
		bySubresource := map[string][]string{}
		for _, resource := range rule.Resources {
			name, subresource, _ := strings.Cut(resource, "/")
			bySubresource[subresource] = append(bySubresource[subresource], name)
			if (name == "events" || name == policy.Wildcard) && slices.Contains(rule.Groups, "") != slices.Contains(rule.Groups, policy.EventsGroup) {
				inGroup = clause.Any(clause.APIGroup(rule.Groups...), isEvents())
			}
		}

		var resources []clause.Clause
		for _, subresource := range slices.Sorted(maps.Keys(bySubresource)) {
			named := slices.DeleteFunc(slices.Clone(bySubresource[subresource]), func(name string) bool { return name == policy.Wildcard })
			isNamed := clause.ResourceName(named...)
			if len(named) < len(bySubresource[subresource]) {
				isNamed = clause.Any(byWildcard, isNamed)
			}
			resources = append(resources, clause.All(isNamed, clause.Subresource(subresource)))
		}
		terms = append(terms, clause.All(clause.Any(resources...), clause.Operation(rule.Operations...), inGroup))
	}
	return clause.Any(terms...)
}

func isEvents() clause.Clause { return clause.Resource("events", "", policy.EventsGroup) }

// byWildcard is policy.Write's MatchesWildcards as a clause, given the operations
// for which it spares workload controllers.
func byWildcard(spared ...v1alpha1.Operation) clause.Clause {
	renewal := clause.All(clause.Resource("leases", "coordination.k8s.io"), clause.Operation(v1alpha1.OperationUpdate))
	return clause.Not(clause.Any(isEvents(), renewal, clause.All(clause.Operation(spared...), clause.User(policy.WorkloadControllers()...))))
}
