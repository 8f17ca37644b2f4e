package replay

import (
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// notes says what the replay cannot know, where that matters to these policies.
func (r *replay) notes() (notes []string) {
	add := func(count int, matters func(*policy.Policy) bool, note string) {
		if count > 0 && (matters == nil || slices.ContainsFunc(r.policies.Policies(), matters)) {
			notes = append(notes, fmt.Sprintf(note, count))
		}
	}
	add(r.retried, nil, "Requests that look like retries of a write that Sluice refused when the log was taken: %d. Choose a limit by the peak without them.")
	add(r.gaps.Trimmed, nil, "Events that were cut short, and are counted without their objects: %d.")
	add(r.gaps.Lost, nil, "Events that were cut short before they said who wrote what and when, and are left out: %d.")
	add(r.gaps.Foreign, nil, "Entries that are not audit events of Kubernetes, and are left out: %d.")
	if r.gaps.Partial {
		notes = append(notes, "An export ends with a token for its next page, so it may hold only a part of the log.")
	}
	add(r.gaps.GKE, nil, "Events from GKE, which logs no groups and no extras of a user: %d. Only the groups that follow from a name, such as those "+
		"of a service account or a node, are known. An apply that creates may count as an update, and an impersonated write counts as the impersonator's.")
	add(r.gaps.AKSTable, nil, "Rows of AKS's audit tables, which have no column for an impersonated user: %d. Such a write counts as the impersonator's.")
	add(r.withoutUser, nil, "Writes logged without a username, and so taken to be by one user: %d.")
	add(r.withoutObject, readsObjects, "Writes logged without their object, and so taken to have no labels and no owner: %d. Level RequestResponse has both.")
	add(r.unlabelledNamespace, (*policy.Policy).SelectsNamespaces,
		"Writes to namespaces whose labels are unknown, and taken to be none: %d. Add the output of kubectl get namespaces -o yaml with -f.")
	if slices.ContainsFunc(r.policies.Policies(), limitsChanges) {
		notes = append(notes, "Some free writes are counted here, because the log does not mark them: those that only finish "+
			"removing a terminating object, and at level Metadata, deletions that were dry runs.")
	}
	for _, p := range r.policies.Policies() {
		notes = append(notes, r.notesOn(p)...)
	}
	add(r.collections, nil, "Deletions of a collection, counted once where Sluice counts each item: %d.")
	add(r.evicted, nil, "Buckets given up at the default --max-buckets, as Sluice would: %d.")
	add(r.usage.dropped, nil, "Budgets with the least use that are left out of the lists, though not of the totals: %d.")
	return notes
}

func (r *replay) notesOn(p *policy.Policy) (notes []string) {
	for f, count := range r.failures {
		if f.policy == p.String() {
			notes = append(notes, f.policy+": "+fmt.Sprintf(f.note, count))
		}
	}
	if slices.Sort(notes); r.usage.totals[p] == nil && len(notes) == 0 && !r.isBuiltIn {
		notes = append(notes, p.String()+" matched no write. Check its namespace and the spelling of its resources, with sluice explain -f.")
	}
	if r.gaps.GKE > 0 && readsIdentity(p) {
		notes = append(notes, p.String()+" goes by groups or extras that GKE's log lacks, so its figures may be wrong. Run it in mode Audit instead.")
	}
	if p.StorageAbove > 0 {
		notes = append(notes, p.String()+" is replayed as if etcd were over its threshold throughout, because a log does not show the size of etcd.")
	}
	if lockouts := r.decider.Lockouts.Count(p, r.now); lockouts > 0 {
		notes = append(notes, fmt.Sprintf("%s: budgets that are shut at the end of the log: %d.", p, lockouts))
	}
	return notes
}

func limitsChanges(p *policy.Policy) bool {
	return slices.ContainsFunc(p.Rules, func(rule policy.Rule) bool {
		return rule.HasOperation(v1alpha1.OperationUpdate) || rule.HasOperation(v1alpha1.OperationDelete)
	})
}

func readsObjects(p *policy.Policy) bool {
	return p.Spec.ObjectSelector != nil || p.CountsBy(v1alpha1.PerOwner) || p.CountsBy(v1alpha1.PerObjectLabel)
}

// readsIdentity reports whether a policy needs more of a writer than the name and the groups that follow from it.
func readsIdentity(p *policy.Policy) bool {
	subjects := slices.Concat(p.Spec.Subjects, p.Spec.ExcludeSubjects)
	for _, o := range p.Spec.Overrides {
		subjects = append(subjects, o.Subjects...)
	}
	return p.CountsBy(v1alpha1.PerUserExtra) || slices.ContainsFunc(subjects, func(s v1alpha1.Subject) bool {
		return s.Kind == v1alpha1.SubjectGroup && !strings.HasPrefix(s.Name, "system:serviceaccounts") &&
			!slices.Contains([]string{"system:nodes", "system:authenticated", "system:unauthenticated"}, s.Name)
	})
}

func (r *replay) isIncomplete(p *policy.Policy) bool {
	for f := range r.failures {
		if f.logLacksData && f.policy == p.String() {
			return true
		}
	}
	return r.withoutObject > 0 && readsObjects(p) || r.unlabelledNamespace > 0 && p.SelectsNamespaces() || r.gaps.GKE > 0 && readsIdentity(p)
}
