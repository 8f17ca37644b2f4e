package diagnosis

import (
	"fmt"
	"slices"

	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
)

// A Defect is one part of a policy that does nothing.
type Defect struct {
	// Field is a path such as spec.resourceRules[0].resources[1].
	Field, Message string
	// Harmless marks a defect that keeps no rule of the policy from matching.
	Harmless bool
}

// Defects returns all that Diagnose could say against a valid policy, of which a status has room for only the first.
func Defects(p *policy.Policy, exemptions *exemption.Table, catalog *Catalog) (defects []Defect) {
	if p.Spec.IncludeProtected {
		exemptions = exemptions.ForIncludeProtected()
	}
	c := &policyChecker{p, exemptions, catalog}
	if finding, found := c.isInProtectedNamespace(); found {
		field := "metadata.namespace"
		if p.Namespace == "" {
			field = "spec.namespaceSelector"
		}
		defects = append(defects, Defect{Field: field, Message: finding.Message})
	}
	if finding, found := c.namesNoWriter(); found {
		field := "spec.subjects"
		if p.Subjects.Empty() {
			field = "spec.excludeSubjects"
		}
		defects = append(defects, Defect{Field: field, Message: finding.Message})
	}
	for i := range p.Rules {
		defects = append(defects, c.defectsOfRule(fmt.Sprintf("spec.resourceRules[%d]", i), p.Rules[i], false)...)
	}
	for i := range p.ExcludedRules {
		defects = append(defects, c.defectsOfRule(fmt.Sprintf("spec.excludeResourceRules[%d]", i), p.ExcludedRules[i], true)...)
	}
	return defects
}

func (c *policyChecker) defectsOfRule(field string, whole policy.Rule, isExclusion bool) (defects []Defect) {
	for i, rule := range slices.Collect(byResource([]policy.Rule{whole})) {
		field := fmt.Sprintf("%s.resources[%d]", field, i)
		switch unknown := c.catalog.namesNothing(rule); {
		case unknown && isExclusion:
			defects = append(defects, Defect{field, "An exclusion does nothing. " + c.catalog.didYouMean(rule), true})
		case unknown:
			defects = append(defects, Defect{field, c.catalog.didYouMean(rule), false})
		case !isExclusion:
			if why := c.whyRuleNeverMatches(rule); why != "" {
				defects = append(defects, Defect{field, fmt.Sprintf("The rule for %q never matches: %s.", rule.Resources[0], why), false})
			}
		}
	}
	// The message on a lone group's resources has already named the right group.
	for i, group := range whole.Groups {
		if rule := (policy.Rule{Groups: []string{group}, Resources: []string{policy.Wildcard}}); len(whole.Groups) > 1 && c.catalog.namesNothing(rule) {
			defects = append(defects, Defect{fmt.Sprintf("%s.apiGroups[%d]", field, i), c.catalog.didYouMean(rule), true})
		}
	}
	return defects
}
