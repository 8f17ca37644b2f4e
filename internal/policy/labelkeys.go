package policy

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy/condition"
)

// NamespaceLabelKeys says which labels of namespaces some policies can read.
// No other label can change what they match, or which budget they charge.
type NamespaceLabelKeys struct {
	// all is set if a condition reads labels without naming them.
	all  bool
	keys map[scopedLabelKey]bool
}

// A scopedLabelKey has no namespace if a cluster policy reads the key.
type scopedLabelKey struct{ namespace, key string }

// NamespaceLabelKeysOf returns the keys that some policies read.
func NamespaceLabelKeysOf(policies []*Policy) NamespaceLabelKeys {
	read := NamespaceLabelKeys{keys: map[scopedLabelKey]bool{{key: corev1.LabelMetadataName}: true}}
	for _, p := range policies {
		if p.Err != nil {
			continue
		}
		keys, all := p.namespaceLabelKeys()
		read.all = read.all || all
		for _, key := range keys {
			read.keys[scopedLabelKey{p.Namespace, key}] = true
		}
	}
	return read
}

// Has reports whether a policy can read a label of a namespace.
func (k NamespaceLabelKeys) Has(namespace, key string) bool {
	return k.all || k.keys[scopedLabelKey{key: key}] || k.keys[scopedLabelKey{namespace, key}]
}

// Covers reports whether k has every key that other has.
func (k NamespaceLabelKeys) Covers(other NamespaceLabelKeys) bool {
	for wanted := range other.keys {
		if !k.Has(wanted.namespace, wanted.key) {
			return false
		}
	}
	return k.all || !other.all
}

func (p *Policy) namespaceLabelKeys() (keys []string, all bool) {
	keys = keysOfSelector(p.Spec.NamespaceSelector)
	if p.InLosses() {
		keys = append(keys, v1alpha1.DisposableLabel)
	}
	for _, o := range p.Spec.Overrides {
		keys = append(keys, keysOfSelector(o.NamespaceSelector)...)
	}
	for _, d := range p.Spec.Per {
		if key, ok := strings.CutPrefix(string(d), string(v1alpha1.PerNamespaceLabel)); ok {
			keys = append(keys, key)
		}
	}
	for _, m := range p.Spec.MatchConditions {
		named, readsOthers := condition.NamespaceLabelKeys(m.Expression)
		keys, all = append(keys, named...), all || readsOthers
	}
	return keys, all
}

func keysOfSelector(s *v1alpha1.LabelSelector) (keys []string) {
	if s == nil {
		return nil
	}
	for key := range s.MatchLabels {
		keys = append(keys, key)
	}
	for _, r := range s.MatchExpressions {
		keys = append(keys, r.Key)
	}
	return keys
}
