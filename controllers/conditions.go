package controllers

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"sluice.dev/sluice/internal/policy"
)

// conditionPrefix tells our match conditions from those that others have added.
const conditionPrefix = "sluice.dev/"

// Under failurePolicy: Ignore, a condition that fails to evaluate silently skips
// the webhook. So every field that can be absent is read with a default.
const (
	celUser      = `request.userInfo.?username.orValue("")`
	celGroups    = `request.userInfo.?groups.orValue([])`
	celNamespace = `request.?namespace.orValue("")`
	celGroup     = `request.resource.group`
	celResource  = `request.resource.resource`

	celIsNamespaceObject = `(` + celGroup + ` == "" && ` + celResource + ` == "namespaces")`
)

// conditions keeps from Sluice what Protection.Exempts would admit anyway, so
// that those writes are safe even while Sluice hangs.
func (c *coverage) conditions(protection policy.Protection) []admissionv1.MatchCondition {
	if len(c.targets) == 0 {
		return nil
	}
	var conditions []admissionv1.MatchCondition
	add := func(name, expression string) { conditions = append(conditions, condition(name, expression)) }

	if !c.everywhere && len(c.namespaces) <= maxNamespaces {
		add("namespace-has-policy", celIn(celNamespace, slices.Sorted(maps.Keys(c.namespaces))))
	}
	if !c.events {
		add("not-event", fmt.Sprintf(`!(%s == "events" && %s)`, celResource, celIn(celGroup, []string{"", policy.EventsGroup})))
	}
	add("resource-not-protected", fmt.Sprintf(
		`!(%s) && !(%s == "coordination.k8s.io" && %s == "leases" && request.operation == "UPDATE")`,
		celIn(celGroup, policy.ExemptGroups()), celGroup, celResource))
	add("namespace-not-protected", fmt.Sprintf(`%s == "" || %s || !(%s)`,
		celNamespace, celIsNamespaceObject, celFits(celNamespace, protection.Namespaces)))

	limited := slices.DeleteFunc(policy.WorkloadControllers(), func(user string) bool {
		return slices.Contains(protection.Users, user)
	})
	add("writer-not-protected", fmt.Sprintf(`%s || !(%s || %s.exists(g, %s))`,
		celIn(celUser, limited), celFits(celUser, protection.Users), celGroups, celFits("g", protection.Groups)))
	return conditions
}

func probeConditions(namespace string) []admissionv1.MatchCondition {
	return []admissionv1.MatchCondition{
		condition("is-probe", `request.?dryRun.orValue(false) && `+celIn(celNamespace, []string{namespace})),
	}
}

func condition(name, expression string) admissionv1.MatchCondition {
	return admissionv1.MatchCondition{Name: conditionPrefix + name, Expression: expression}
}

func isOurs(c admissionv1.MatchCondition) bool { return strings.HasPrefix(c.Name, conditionPrefix) }

func celIn(value string, texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = strconv.Quote(text) // CEL has all of Go's escapes
	}
	return value + " in [" + strings.Join(quoted, ", ") + "]"
}

// celFits tests a value against patterns in which * is any text.
func celFits(value string, patterns []string) string {
	var exact, wild []string
	for _, pattern := range patterns {
		if strings.Contains(pattern, "*") {
			wild = append(wild, strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`))
		} else {
			exact = append(exact, pattern)
		}
	}
	if len(wild) == 0 {
		return celIn(value, exact)
	}
	return fmt.Sprintf("%s || %s.matches(%q)", celIn(value, exact), value, "(?s)^(?:"+strings.Join(wild, "|")+")$")
}
