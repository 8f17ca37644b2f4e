package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"sluice.dev/sluice/api/v1alpha1"
)

// A dimension is an entry of spec.per. It adds its parts to the budget of a write.
type dimension func(Budget, *Write, NamespaceLabels) Budget

func (c *compiler) dimensions(path *field.Path) (compiled []dimension) {
	for i, name := range c.policy.Spec.Per {
		kind, key, hasKey := strings.Cut(string(name), ":")
		if hasKey && key != "" {
			withKey := lookUp(c, path.Index(i), v1alpha1.Dimension(kind+":"), map[v1alpha1.Dimension]func(PartKind, string) dimension{
				v1alpha1.PerNamespaceLabel: perNamespaceLabel,
				v1alpha1.PerObjectLabel:    perObjectLabel,
				v1alpha1.PerUserExtra:      perUserExtra,
			})
			if withKey != nil {
				compiled = append(compiled, withKey(PartKind(name), key))
			}
			continue
		}
		add := lookUp(c, path.Index(i), name, map[v1alpha1.Dimension]func(Budget, *Write) Budget{
			v1alpha1.PerUser:      perUser,
			v1alpha1.PerNamespace: perNamespace,
			v1alpha1.PerResource:  perResource,
			v1alpha1.PerObject:    perObject,
			v1alpha1.PerOwner:     perOwner,
			v1alpha1.PerPolicy:    perPolicy,
		})
		compiled = append(compiled, func(b Budget, w *Write, _ NamespaceLabels) Budget { return add(b, w) })
	}
	if per := c.policy.Spec.Per; len(per) > 1 && slices.Contains(per, v1alpha1.PerPolicy) {
		c.fail(field.Invalid(path, per, "Policy must stand alone"))
	}
	return compiled
}

func (p *Policy) budget(w *Write, labelsOf NamespaceLabels) Budget {
	b := make(Budget, 0, len(p.per)+2) // an object or an owner has three parts
	for _, add := range p.per {
		b = add(b, w, labelsOf)
	}
	// The garbage collector deletes for every tenant, and one owner's cascade must not stop another's.
	if p.InLosses() && IsCollector(b.Value(PartUser)) {
		owner := w.Deleted().Owner
		b = b.with(PartOwnerKind, owner.Kind).with(PartOwnerName, owner.Name).with(PartOwnerUID, owner.UID)
	}
	return b
}

func perUser(b Budget, w *Write) Budget {
	// A workload controller writes for every tenant, and one tenant's pods must
	// not spend the budget that another's need.
	if IsWorkloadController(w.User) {
		b = perNamespace(b, w)
	}
	return b.with(PartUser, w.User)
}

func perNamespace(b Budget, w *Write) Budget { return b.with(PartNamespace, w.TargetNamespace()) }

func perResource(b Budget, w *Write) Budget { return b.with(PartResource, w.Resource.Qualified()) }

func perObject(b Budget, w *Write) Budget {
	return perResource(perNamespace(b, w), w).with(PartName, w.Name)
}

// perOwner counts an object that has no owner by its writer.
func perOwner(b Budget, w *Write) Budget {
	owner := w.Owner()
	if owner == (Owner{}) {
		return perUser(b, w)
	}
	return perNamespace(b, w).with(PartOwnerKind, owner.Kind).with(PartOwnerName, owner.Name)
}

func perPolicy(b Budget, _ *Write) Budget { return b }

// Writes that lack the value of a key must not share one anonymous budget, which
// any of them could spend for all. So each of these falls back to another dimension.

func perNamespaceLabel(kind PartKind, key string) dimension {
	return func(b Budget, w *Write, labelsOf NamespaceLabels) Budget {
		namespace := w.TargetNamespace()
		if namespace == "" {
			return perUser(b, w)
		}
		if value := labelsOf(namespace)[key]; value != "" {
			return b.with(kind, value)
		}
		return perNamespace(b, w)
	}
}

// perObjectLabel goes by the old object if that has the label, so that an update
// cannot choose its own budget.
func perObjectLabel(kind PartKind, key string) dimension {
	return func(b Budget, w *Write, _ NamespaceLabels) Budget {
		if value := w.OldLabels().Get(key); value != "" {
			return b.with(kind, value)
		}
		if value := w.Labels().Get(key); value != "" {
			return b.with(kind, value)
		}
		return perUser(b, w)
	}
}

func perUserExtra(kind PartKind, key string) dimension {
	return func(b Budget, w *Write, _ NamespaceLabels) Budget {
		if value := w.Content.userExtra(key); value != "" {
			return b.with(kind, value)
		}
		return perUser(b, w)
	}
}

// CountsBy reports whether the policy's per has a dimension, or one that starts with it if it takes a key.
func (p *Policy) CountsBy(d v1alpha1.Dimension) bool {
	return slices.ContainsFunc(p.Spec.Per, func(own v1alpha1.Dimension) bool {
		return own == d || strings.HasSuffix(string(d), ":") && strings.HasPrefix(string(own), string(d))
	})
}
