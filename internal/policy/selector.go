package policy

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"sluice.dev/sluice/api/v1alpha1"
)

// NamespaceLabels returns the labels of a namespace, without blocking.
type NamespaceLabels func(name string) map[string]string

// BareNamespace returns the one label that every namespace has.
func BareNamespace(name string) map[string]string {
	return map[string]string{corev1.LabelMetadataName: name}
}

// selector returns nil if the policy has no such selector.
func (c *compiler) selector(path *field.Path, s *v1alpha1.LabelSelector) labels.Selector {
	if s == nil {
		return nil
	}
	selector := labels.NewSelector()
	require := func(key string, operator selection.Operator, values ...v1alpha1.LabelValue) {
		texts := make([]string, len(values))
		for i, value := range values {
			texts[i] = string(value)
		}
		// The CRD admits a few keys that no label can have, such as a..b/c. They
		// give an error here, but also a requirement that answers correctly.
		requirement, _ := labels.NewRequirement(key, operator, texts)
		selector = selector.Add(*requirement)
	}

	for key, value := range s.MatchLabels {
		require(key, selection.Equals, value)
	}
	for i, r := range s.MatchExpressions {
		require(r.Key, lookUp(c, path.Child("matchExpressions").Index(i).Child("operator"), r.Operator, map[v1alpha1.LabelOperator]selection.Operator{
			v1alpha1.LabelIn:           selection.In,
			v1alpha1.LabelNotIn:        selection.NotIn,
			v1alpha1.LabelExists:       selection.Exists,
			v1alpha1.LabelDoesNotExist: selection.DoesNotExist,
		}), r.Values...)
		if takesValues := r.Operator == v1alpha1.LabelIn || r.Operator == v1alpha1.LabelNotIn; takesValues != (len(r.Values) > 0) {
			c.fail(field.Invalid(path.Child("matchExpressions").Index(i).Child("values"), r.Values, "In and NotIn need values, and no other operator takes any"))
		}
	}
	return selector
}

// selectsNamespace never selects a cluster-scoped write.
func selectsNamespace(s labels.Selector, w *Write, labelsOf NamespaceLabels) bool {
	namespace := w.TargetNamespace()
	return namespace != "" && s.Matches(labels.Set(labelsOf(namespace)))
}

// selectsObject selects a write if it selects the new or the old object.
func selectsObject(s labels.Selector, w *Write) bool {
	if w.Object == nil && w.OldObject == nil {
		return s.Matches(labels.Set(nil))
	}
	return w.Object != nil && s.Matches(w.Labels()) || w.OldObject != nil && s.Matches(w.OldLabels())
}

// OnlyNamespace returns the one namespace that the policy is bound to, if it is.
func (p *Policy) OnlyNamespace() string {
	if s := p.Spec.NamespaceSelector; s != nil {
		return string(s.MatchLabels[corev1.LabelMetadataName])
	}
	return p.Namespace
}

// NeedsLabels reports whether the policy matches only objects that have labels.
func (p *Policy) NeedsLabels() bool {
	return p.objectSelector != nil && !selectsObject(p.objectSelector, &Write{})
}

// SelectsNamespaces reports whether the policy reads the labels of namespaces.
func (p *Policy) SelectsNamespaces() bool {
	return p.Spec.NamespaceSelector != nil || p.CountsBy(v1alpha1.PerNamespaceLabel) ||
		slices.ContainsFunc(p.Spec.MatchConditions, func(m v1alpha1.MatchCondition) bool { return strings.Contains(m.Expression, "namespaceObject") }) ||
		slices.ContainsFunc(p.Spec.Overrides, func(o v1alpha1.Override) bool { return o.NamespaceSelector != nil })
}
