package registration

import (
	"cmp"
	"maps"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
)

// mayMatch holds for every write that one of the policies matches. Within the
// bounds it holds for no other, except that it ignores label selectors: the
// condition cannot see a namespace's labels.
func mayMatch(policies []*policy.Policy) clause.Clause {
	byNamespace := map[string][]*policy.Policy{}
	for _, p := range policies {
		byNamespace[p.OnlyNamespace()] = append(byNamespace[p.OnlyNamespace()], p)
	}
	everywhere := byNamespace[""]
	delete(byNamespace, "")

	return clause.Let("wildcard", byWildcard(v1alpha1.OperationUpdate, v1alpha1.OperationDelete), func(wildcard clause.Clause) clause.Clause {
		spell := func(inBytes clause.Clause) clause.Clause {
			s := spelling{wildcard, inBytes}
			return clause.Any(s.reachOf(everywhere, maxClusterSize).Clause, s.inNamespaces(byNamespace))
		}
		if !slices.ContainsFunc(policies, (*policy.Policy).InBytes) {
			return spell(nil)
		}
		return clause.Let("wildcardInBytes", byWildcard(v1alpha1.OperationDelete), spell)
	})
}

// A cohort is the namespaces whose policies have the same reach.
type cohort struct {
	reach      reach
	namespaces []string
}

func (s spelling) inNamespaces(policies map[string][]*policy.Policy) clause.Clause {
	reaches := map[string]reach{}
	for namespace := range policies {
		reaches[namespace] = s.reachOf(policies[namespace], maxNamespaceSize)
	}

	// The shortest reaches are kept, so that a namespace with long policies
	// widens its own writes before it widens anybody else's.
	cohorts, size := cohortsOf(reaches), 0
	slices.SortStableFunc(cohorts, func(a, b *cohort) int { return cmp.Compare(a.reach.size, b.reach.size) })
	for _, c := range cohorts {
		if size += c.reach.size + 1; size > maxCohortsSize {
			for _, namespace := range c.namespaces {
				reaches[namespace] = widest(policies[namespace])
			}
		}
	}

	// With too many names to list, the largest cohorts lose theirs. Their policies
	// are usually the ones that a platform gives to every namespace.
	var terms []clause.Clause
	cohorts, listed := cohortsOf(reaches), 0
	slices.SortStableFunc(cohorts, func(a, b *cohort) int { return cmp.Compare(len(a.namespaces), len(b.namespaces)) })
	for _, c := range cohorts {
		where := clause.RequestNamespace(c.namespaces...)
		if listed += len(c.namespaces); listed > maxNamespaces {
			where = clause.Not(clause.RequestNamespace(""))
		}
		terms = append(terms, clause.All(where, c.reach.Clause))
	}
	return clause.All(clause.Any(terms...), clause.Not(clause.IsNamespaceObject()))
}

// cohortsOf gives its result in the same order on every replica.
func cohortsOf(reaches map[string]reach) (cohorts []*cohort) {
	byText := map[string]*cohort{}
	for _, namespace := range slices.Sorted(maps.Keys(reaches)) {
		text := reaches[namespace].CEL()
		if byText[text] == nil {
			byText[text] = &cohort{reach: reaches[namespace]}
			cohorts = append(cohorts, byText[text])
		}
		byText[text].namespaces = append(byText[text].namespaces, namespace)
	}
	return cohorts
}
