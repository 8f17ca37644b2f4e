package policy

import (
	"maps"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
)

// An index finds the few among many policies that may match a write. Each policy is
// listed under some keys, and every write that the policy matches has one of them.
type index struct {
	// byKey and unindexed hold the positions of policies, in order.
	byKey     map[indexKey][]int
	unindexed []int
	size      int

	// kinds and labels say which keys are worth looking up.
	kinds  [keyKinds]bool
	labels []string
}

// An indexKey is a fact of a write.
type indexKey struct {
	kind         keyKind
	label, value string // only a namespaceLabelKey has a label
}

type keyKind int

const (
	userKey             keyKind = iota
	accountNamespaceKey         // the namespace of a service account
	groupKey                    // one of the user's groups
	resourceKey                 // the resource, without its group and subresource
	namespaceLabelKey           // a label of the write's namespace
	keyKinds
)

// newIndex lists each policy under those of its keys that the fewest other policies have.
func newIndex(policies []*Policy) *index {
	choices, policiesWith := make([][][]indexKey, len(policies)), map[indexKey]int{}
	for i, p := range policies {
		choices[i] = p.indexKeys()
		for _, key := range slices.Concat(choices[i]...) {
			policiesWith[key]++
		}
	}
	largestBucket := func(keys []indexKey) (most int) {
		for _, key := range keys {
			most = max(most, policiesWith[key])
		}
		return most
	}

	x := &index{byKey: map[indexKey][]int{}, size: len(policies)}
	for i := range policies {
		if len(choices[i]) == 0 {
			x.unindexed = append(x.unindexed, i)
			continue
		}
		for _, key := range slices.MinFunc(choices[i], func(a, b []indexKey) int { return largestBucket(a) - largestBucket(b) }) {
			x.byKey[key] = append(x.byKey[key], i)
			x.kinds[key.kind] = true
			if key.kind == namespaceLabelKey && !slices.Contains(x.labels, key.label) {
				x.labels = append(x.labels, key.label)
			}
		}
	}
	return x
}

// find appends the positions of the policies that may match w, in order.
func (x *index) find(positions []int, w *Write, labelsOf NamespaceLabels) []int {
	positions = append(positions, x.unindexed...)
	look := func(kind keyKind, label, value string) {
		if x.kinds[kind] {
			positions = append(positions, x.byKey[indexKey{kind, label, value}]...)
		}
	}
	look(resourceKey, "", w.Resource.Name)
	look(userKey, "", w.User)
	if namespace, _, ok := ServiceAccount(w.User); ok {
		look(accountNamespaceKey, "", namespace)
	}
	for _, group := range w.Groups {
		look(groupKey, "", group)
		if len(positions) > 2*x.size { // a user can have one group any number of times
			positions = sortedSet(positions)
		}
	}
	if namespace := w.TargetNamespace(); namespace != "" && len(x.labels) > 0 {
		labels := labelsOf(namespace)
		for _, label := range x.labels {
			look(namespaceLabelKey, label, labels[label])
		}
	}
	return sortedSet(positions)
}

func sortedSet(positions []int) []int {
	slices.Sort(positions)
	return slices.Compact(positions)
}

// indexKeys returns each set of keys that the policy could be listed under.
func (p *Policy) indexKeys() [][]indexKey {
	var choices [][]indexKey
	if !p.InLosses() { // the index does not know that it sees a namespace as inside itself
		choices = labelKeys(p.Spec.NamespaceSelector)
	}
	choices = append(choices, p.Subjects.indexKeys(), resourceKeys(p.Rules))
	return slices.DeleteFunc(choices, func(keys []indexKey) bool { return len(keys) == 0 })
}

func labelKeys(s *v1alpha1.LabelSelector) (choices [][]indexKey) {
	if s == nil {
		return nil
	}
	for _, label := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		choices = append(choices, []indexKey{{namespaceLabelKey, label, string(s.MatchLabels[label])}})
	}
	for _, r := range s.MatchExpressions {
		if r.Operator == v1alpha1.LabelIn {
			var keys []indexKey
			for _, value := range r.Values {
				keys = append(keys, indexKey{namespaceLabelKey, r.Key, string(value)})
			}
			choices = append(choices, keys)
		}
	}
	return choices
}

// indexKeys returns nil if a pattern can fit writers that have no key in common.
func (s Subjects) indexKeys() (keys []indexKey) {
	for _, user := range s.Users {
		switch namespace, _, isAccount := ServiceAccount(user); {
		case !strings.Contains(user, Wildcard):
			keys = append(keys, indexKey{kind: userKey, value: user})
		case isAccount && !strings.Contains(namespace, Wildcard):
			keys = append(keys, indexKey{kind: accountNamespaceKey, value: namespace})
		default:
			return nil
		}
	}
	for _, group := range s.Groups {
		if strings.Contains(group, Wildcard) {
			return nil
		}
		keys = append(keys, indexKey{kind: groupKey, value: group})
	}
	return keys
}

// resourceKeys returns nil if a rule has a wildcard for its resource.
func resourceKeys(rules []Rule) (keys []indexKey) {
	for _, r := range rules {
		for _, resource := range r.Resources {
			name, _, _ := strings.Cut(resource, "/")
			if name == Wildcard {
				return nil
			}
			keys = append(keys, indexKey{kind: resourceKey, value: name})
		}
	}
	return keys
}
