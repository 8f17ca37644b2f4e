package diagnosis

import (
	"slices"

	"sluice.dev/sluice/internal/policy"
)

// The checks here match a subject's pattern as if it were a name. If the pattern
// team-* fits the text team-a-*, then it fits every name that team-a-* stands for.

func (c *policyChecker) namesNoWriter() (Finding, bool) {
	subjects, excluded := c.policy.Subjects, c.policy.ExcludedSubjects
	if !subjects.Empty() && c.areProtected(subjects) {
		return neverMatches("Every subject is protected. Name other subjects, set includeProtected in a ClusterRateLimitPolicy, or run sluice explain to see what protects these."), true
	}
	return neverMatches("excludeSubjects leaves nobody for the policy to limit. Exclude fewer writers."),
		slices.Contains(excluded.Users, policy.Wildcard) || !subjects.Empty() &&
			every(subjects.Users, func(user string) bool { return policy.AnyGlob(excluded.Users, user) }) &&
			every(subjects.Groups, func(group string) bool { return policy.AnyGlob(excluded.Groups, group) })
}

func (c *policyChecker) areProtected(subjects policy.Subjects) bool {
	isProtected := func(user string) bool { return c.exemptions.ForWriter(user, policy.ImpliedGroups(user)) != "" }
	return every(subjects.Users, isProtected) &&
		every(subjects.Groups, func(group string) bool { return c.exemptions.ForWriter("", []string{group}) != "" }) &&
		// A protected pattern can stand for workload controllers, which it does not protect.
		every(policy.WorkloadControllers(), func(user string) bool {
			return isProtected(user) || !subjects.Name(&policy.Write{User: user, Groups: policy.ImpliedGroups(user)})
		})
}

func every(names []string, is func(string) bool) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !is(name) })
}
