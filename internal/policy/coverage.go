package policy

import (
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
)

// CoversWriter reports whether the budget that pays for w also pays for the user's
// other writes with that operation, whatever their namespace, resource and object.
// The policy must match w.
func (p *Policy) CoversWriter(w *Write) bool {
	// A workload controller gets a budget in each namespace, and no wildcard matches its updates.
	return !IsWorkloadController(w.User) && p.matchesEveryObject(w.Operation) && p.hasOneBudgetFor(w)
}

func (p *Policy) matchesEveryObject(operation v1alpha1.Operation) bool {
	if p.Namespace != "" || p.namespaceSelector != nil || p.objectSelector != nil || p.conditions != nil {
		return false
	}
	takesAll := func(r Rule) bool {
		return r.HasOperation(operation) && slices.Contains(r.Groups, Wildcard) &&
			(slices.Contains(r.Resources, Wildcard) || slices.Contains(r.Resources, "*/*"))
	}
	takesSome := func(r Rule) bool { return r.HasOperation(operation) }
	return slices.ContainsFunc(p.Rules, takesAll) && !slices.ContainsFunc(p.ExcludedRules, takesSome)
}

// hasOneBudgetFor reports whether the policy picks the budget of w by its user alone.
func (p *Policy) hasOneBudgetFor(w *Write) bool {
	for _, d := range p.Spec.Per {
		if d != v1alpha1.PerUser && d != v1alpha1.PerPolicy && !strings.HasPrefix(string(d), string(v1alpha1.PerUserExtra)) {
			return false
		}
	}
	isFor := func(s Subjects) bool { return s.Empty() || s.Name(w) }
	for i := range p.overrides {
		if o := &p.overrides[i]; o.namespaceSelector != nil && isFor(o.subjects) {
			return false
		}
	}
	for _, g := range p.State.Grants {
		if !g.Spec.Reset && len(g.Spec.Namespaces) > 0 && isFor(g.subjects) {
			return false
		}
	}
	return true
}
