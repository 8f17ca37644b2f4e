package registration

import (
	"cmp"
	"maps"
	"slices"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
)

// mayMatch holds for every write that one of the policies matches. Within the
// bounds it holds for no other, except that it ignores label selectors: the
// condition cannot see a namespace's labels.
func mayMatch(policies []*policy.Policy) clause.Clause {
	byNamespace := map[string][]*policy.Policy{}
	for _, p := range policies {
		namespace := p.OnlyNamespace()
		if p.InLosses() {
			namespace = "" // it also sees the delete of that namespace, which inNamespaces leaves out
		}
		byNamespace[namespace] = append(byNamespace[namespace], p)
	}
	everywhere := byNamespace[""]
	delete(byNamespace, "")

	return withBuilder(policies, func(b celBuilder) clause.Clause {
		return clause.Any(b.narrowest(everywhere, maxClusterSize).Clause, b.inNamespaces(byNamespace))
	})
}

// A namespaceGroup is the namespaces whose policies have the same matchExpression.
type namespaceGroup struct {
	expression matchExpression
	namespaces []string
}

func (b celBuilder) inNamespaces(policies map[string][]*policy.Policy) clause.Clause {
	expressions := map[string]matchExpression{}
	for namespace := range policies {
		expressions[namespace] = b.narrowest(policies[namespace], maxNamespaceSize)
	}

	// The shortest expressions are kept, so that a namespace with long policies
	// widens its own writes before it widens anybody else's.
	groups, size := groupNamespaces(expressions), 0
	slices.SortStableFunc(groups, func(x, y *namespaceGroup) int { return cmp.Compare(x.expression.size, y.expression.size) })
	for _, group := range groups {
		size += group.expression.size + 1
		if size > maxNamespaceGroupsSize {
			for _, namespace := range group.namespaces {
				expressions[namespace] = widest(policies[namespace])
			}
		}
	}

	// With too many names to list, the largest groups lose theirs. Their policies
	// are usually the ones that a platform gives to every namespace.
	var terms []clause.Clause
	groups, listed := groupNamespaces(expressions), 0
	slices.SortStableFunc(groups, func(x, y *namespaceGroup) int { return cmp.Compare(len(x.namespaces), len(y.namespaces)) })
	for _, group := range groups {
		where := clause.RequestNamespace(group.namespaces...)
		listed += len(group.namespaces)
		if listed > maxNamespaces {
			where = clause.Not(clause.RequestNamespace(""))
		}
		terms = append(terms, clause.All(where, group.expression.Clause))
	}
	return clause.All(clause.Any(terms...), clause.Not(clause.IsNamespaceObject()))
}

// groupNamespaces gives its result in the same order on every replica.
func groupNamespaces(expressions map[string]matchExpression) (groups []*namespaceGroup) {
	byText := map[string]*namespaceGroup{}
	for _, namespace := range slices.Sorted(maps.Keys(expressions)) {
		text := expressions[namespace].CEL()
		if byText[text] == nil {
			byText[text] = &namespaceGroup{expression: expressions[namespace]}
			groups = append(groups, byText[text])
		}
		byText[text].namespaces = append(byText[text].namespaces, namespace)
	}
	return groups
}
