package registration

import (
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"sluice.dev/sluice/internal/policy/clause"
)

// conditionPrefix tells our match conditions from those that others have added.
const conditionPrefix = "sluice.dev/"

func probeConditions(namespace string) []admissionv1.MatchCondition {
	return []admissionv1.MatchCondition{
		condition("is-probe", fmt.Sprintf(`request.?dryRun.orValue(false) && request.?namespace.orValue("") in [%q]`, namespace)),
	}
}

func mayBeLimitedConditions(mayBeLimited clause.Clause) []admissionv1.MatchCondition {
	return []admissionv1.MatchCondition{condition("may-be-limited", mayBeLimited.CEL())}
}

func condition(name, expression string) admissionv1.MatchCondition {
	return admissionv1.MatchCondition{Name: conditionPrefix + name, Expression: expression}
}

func isOurs(c admissionv1.MatchCondition) bool { return strings.HasPrefix(c.Name, conditionPrefix) }

func isForeign(c admissionv1.MatchCondition) bool { return !isOurs(c) }
