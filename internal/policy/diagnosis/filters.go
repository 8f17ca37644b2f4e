package diagnosis

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// Filters are the selectors and conditions that another manager has put on the
// limiting webhook. Sluice leaves them in place. Its probe has a webhook of its
// own, so a probe that succeeds says nothing about them.
type Filters struct {
	// Webhook names the webhook in messages.
	Webhook string

	NamespaceSelector, ObjectSelector *metav1.LabelSelector
	HasConditions                     bool
}

// Amend adds to a finding what the filters mean for its policy.
func (f *Filters) Amend(finding Finding, p *policy.Policy, labelsOf policy.NamespaceLabels) Finding {
	if finding.Reason == v1alpha1.ReasonInvalid || finding.Reason == v1alpha1.ReasonExpired {
		return finding
	}
	only := p.OnlyNamespace()
	if only != "" && narrows(f.NamespaceSelector) {
		if selector, err := metav1.LabelSelectorAsSelector(f.NamespaceSelector); err == nil && !selector.Matches(labels.Set(labelsOf(only))) {
			return Finding{v1alpha1.ReasonWebhookUnreachable, fmt.Sprintf(
				"The namespaceSelector of %s leaves out namespace %s. Remove it, or label the namespace.", f.Webhook, only)}
		}
	}
	if finding.Ready() && (only == "" && narrows(f.NamespaceSelector) || narrows(f.ObjectSelector) || f.HasConditions) {
		finding.Message += " Something other than Sluice has added a selector or a condition to " + f.Webhook + ". The writes that it leaves out are not counted."
	}
	return finding
}

// Any reports whether the filters can leave out a write.
func (f *Filters) Any() bool {
	return narrows(f.NamespaceSelector) || narrows(f.ObjectSelector) || f.HasConditions
}

func narrows(s *metav1.LabelSelector) bool {
	return s != nil && len(s.MatchLabels)+len(s.MatchExpressions) > 0
}
