package policy

import "cmp"

// A Predicate is one test that a write must pass for a policy to apply to it.
type Predicate struct {
	// Field is the field of the policy that the test comes from.
	Field string

	// Holds returns an error if it cannot tell. Its answer then says what to assume.
	Holds func(*Write, NamespaceLabels) (bool, error)
}

// predicatesOf returns a predicate for each field that p uses, cheapest first.
func predicatesOf(p *Policy) (predicates []Predicate) {
	add := func(used bool, field string, holds func(*Write, NamespaceLabels) (bool, error)) {
		if used {
			predicates = append(predicates, Predicate{field, holds})
		}
	}
	add(p.Spec.ExpiresAt != nil, "spec.expiresAt", func(w *Write, _ NamespaceLabels) (bool, error) {
		return !p.ExpiredAt(w.At), nil
	})
	add(p.Namespace != "", "metadata.namespace", func(w *Write, _ NamespaceLabels) (bool, error) {
		return w.TargetNamespace() == p.Namespace, nil
	})
	add(true, "spec.resourceRules", func(w *Write, _ NamespaceLabels) (bool, error) {
		return p.limits(w), nil
	})
	add(len(p.ExcludedRules) > 0, "spec.excludeResourceRules", func(w *Write, _ NamespaceLabels) (bool, error) {
		return !p.Excludes(w.Operation, w.Resource), nil
	})
	add(!p.Subjects.Empty(), "spec.subjects", func(w *Write, _ NamespaceLabels) (bool, error) {
		return p.Subjects.Name(w), nil
	})
	add(!p.ExcludedSubjects.Empty(), "spec.excludeSubjects", func(w *Write, _ NamespaceLabels) (bool, error) {
		return !p.ExcludedSubjects.Name(w), nil
	})
	add(p.namespaceSelector != nil, "spec.namespaceSelector", func(w *Write, labelsOf NamespaceLabels) (bool, error) {
		return selectsNamespace(p.namespaceSelector, w, labelsOf), nil
	})
	add(p.objectSelector != nil, "spec.objectSelector", func(w *Write, _ NamespaceLabels) (bool, error) {
		return selectsObject(p.objectSelector, w), nil
	})
	add(p.conditions != nil, "spec.matchConditions", p.meetsConditions)
	return predicates
}

// Mismatch returns the first field that keeps the policy from applying to w, or
// "" if it applies. An error says that a field could not be evaluated, and that
// the answer is only assumed.
func (p *Policy) Mismatch(w *Write, labelsOf NamespaceLabels) (field string, err error) {
	if p.Err != nil {
		return "spec", p.Err
	}
	w = p.View(w)
	for _, predicate := range p.Predicates {
		holds, failure := predicate.Holds(w, labelsOf)
		if !holds {
			return predicate.Field, failure
		}
		err = cmp.Or(err, failure)
	}
	return "", err
}

// MayMatchWriter reports whether the policy can match some write of w's user in w's namespace.
func (p *Policy) MayMatchWriter(w *Write, labelsOf NamespaceLabels) bool {
	return (p.Subjects.Empty() || p.Subjects.Name(w)) && !p.ExcludedSubjects.Name(w) &&
		(p.namespaceSelector == nil || selectsNamespace(p.namespaceSelector, w, labelsOf))
}
