package policy

import (
	"maps"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
)

// An index finds the few among many policies that may match a write. Each policy
// is filed under some traits, of which every write that it matches has one.
type index struct {
	filed   map[trait][]int // the positions of the policies, in order
	unfiled []int
	// kinds and labels say which traits are worth looking up.
	kinds  [traitKinds]bool
	labels []string
}

// A trait is a fact of a write.
type trait struct {
	kind       traitKind
	key, value string // only a label has a key
}

type traitKind int

const (
	userTrait      traitKind = iota
	homeTrait                // the namespace of a service account
	groupTrait               // one of the user's groups
	resourceTrait            // without its group and subresource
	namespaceTrait           // a label of the write's namespace
	traitKinds
)

func newIndex(policies []*Policy) *index {
	filings, crowd := make([][][]trait, len(policies)), map[trait]int{}
	for i, p := range policies {
		filings[i] = p.filings()
		for _, t := range slices.Concat(filings[i]...) {
			crowd[t]++
		}
	}
	company := func(traits []trait) (most int) {
		for _, t := range traits {
			most = max(most, crowd[t])
		}
		return most
	}

	x := &index{filed: map[trait][]int{}}
	for i, choices := range filings {
		if len(choices) == 0 {
			x.unfiled = append(x.unfiled, i)
			continue
		}
		for _, t := range slices.MinFunc(choices, func(a, b []trait) int { return company(a) - company(b) }) {
			x.filed[t], x.kinds[t.kind] = append(x.filed[t], i), true
			if t.kind == namespaceTrait && !slices.Contains(x.labels, t.key) {
				x.labels = append(x.labels, t.key)
			}
		}
	}
	return x
}

// find appends the positions of the policies that may match w, in order.
func (x *index) find(positions []int, w *Write, labelsOf NamespaceLabels) []int {
	positions = append(positions, x.unfiled...)
	look := func(kind traitKind, key, value string) {
		if x.kinds[kind] {
			positions = append(positions, x.filed[trait{kind, key, value}]...)
		}
	}
	look(resourceTrait, "", w.Resource.Name)
	look(userTrait, "", w.User)
	if home, _, ok := ServiceAccount(w.User); ok {
		look(homeTrait, "", home)
	}
	for _, group := range w.Groups {
		look(groupTrait, "", group)
	}
	if namespace := w.TargetNamespace(); namespace != "" && len(x.labels) > 0 {
		labels := labelsOf(namespace)
		for _, key := range x.labels {
			look(namespaceTrait, key, labels[key])
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}

// filings returns each set of traits that the policy could be filed under.
func (p *Policy) filings() [][]trait {
	filings := append(labelTraits(p.Spec.NamespaceSelector), p.Subjects.traits(), resourceTraits(p.Rules))
	return slices.DeleteFunc(filings, func(traits []trait) bool { return len(traits) == 0 })
}

func labelTraits(s *v1alpha1.LabelSelector) (filings [][]trait) {
	if s == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		filings = append(filings, []trait{{namespaceTrait, key, string(s.MatchLabels[key])}})
	}
	for _, r := range s.MatchExpressions {
		if r.Operator == v1alpha1.LabelIn {
			var traits []trait
			for _, value := range r.Values {
				traits = append(traits, trait{namespaceTrait, r.Key, string(value)})
			}
			filings = append(filings, traits)
		}
	}
	return filings
}

// traits returns nil if a pattern can fit writers with no trait in common.
func (s Subjects) traits() (traits []trait) {
	for _, user := range s.Users {
		switch home, _, isAccount := ServiceAccount(user); {
		case !strings.Contains(user, Wildcard):
			traits = append(traits, trait{kind: userTrait, value: user})
		case isAccount && !strings.Contains(home, Wildcard):
			traits = append(traits, trait{kind: homeTrait, value: home})
		default:
			return nil
		}
	}
	for _, group := range s.Groups {
		if strings.Contains(group, Wildcard) {
			return nil
		}
		traits = append(traits, trait{kind: groupTrait, value: group})
	}
	return traits
}

// resourceTraits returns nil if a rule has a wildcard for its resource.
func resourceTraits(rules []Rule) (traits []trait) {
	for _, r := range rules {
		for _, spelled := range r.Resources {
			name, _, _ := strings.Cut(spelled, "/")
			if name == Wildcard {
				return nil
			}
			traits = append(traits, trait{kind: resourceTrait, value: name})
		}
	}
	return traits
}
