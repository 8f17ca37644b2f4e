package act

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/ask"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
)

// writeBy returns a write by a subject, with the user and the groups that follow from its name.
func writeBy(s *v1alpha1.Subject) *policy.Write {
	switch s.Kind {
	case v1alpha1.SubjectGroup:
		return &policy.Write{User: "a member of the group", Groups: []string{s.Name}}
	case v1alpha1.SubjectServiceAccount:
		return writeOf(policy.ServiceAccountUser(s.Namespace, s.Name))
	default:
		return writeOf(s.Name)
	}
}

func writeOf(user string) *policy.Write {
	return &policy.Write{User: user, Groups: policy.ImpliedGroups(user)}
}

func subjectsOf(s *v1alpha1.Subject) policy.Subjects {
	if s.Kind == v1alpha1.SubjectGroup {
		return policy.Subjects{Groups: []string{s.Name}}
	}
	return policy.Subjects{Users: []string{writeBy(s).User}}
}

// warnIfUnseen catches a misspelt name. It says nothing if Sluice cannot be asked.
func warnIfUnseen(a *action, s *v1alpha1.Subject) {
	user := writeBy(s).User
	if s.Kind == v1alpha1.SubjectGroup || strings.Contains(user, policy.Wildcard) {
		return
	}
	if answer, err := ask.Ask(a.ctx(), a.cluster, "", live.Question{Writer: user}); err == nil && !answer.Seen {
		cli.Warn(a.command, fmt.Sprintf("Sluice knows of no write by %s since %s, so check the spelling; kubectl auth whoami shows a user's own name",
			describe(s), answer.Since.UTC().Format(time.RFC3339)))
	}
}

// checkHarm refuses a freeze that would do nothing, and without --force one that
// would do harm. It reports whether the freeze needs includeProtected.
func (o *freezeOptions) checkHarm(a *action, s *v1alpha1.Subject) (includeProtected bool, err error) {
	api, err := a.cluster.Connect()
	if err != nil {
		return false, err
	}
	exemptions, err := a.cluster.Exemptions(a.ctx(), api, func(message string) { cli.Warn(a.command, message) })
	if err != nil {
		return false, err
	}
	var self authenticationv1.SelfSubjectReview
	if err := api.Create(a.ctx(), &self); err != nil {
		return false, fmt.Errorf("asking who you are: %w", err)
	}

	w, subjects := writeBy(s), subjectsOf(s)
	protection := exemptions.ForWriter(w.User, w.Groups)
	isOneAccount := s.Kind == v1alpha1.SubjectServiceAccount && !strings.Contains(fullName(s), policy.Wildcard)
	var harm string
	switch {
	case protection != "" && (!isOneAccount || exemptions.Vital(w) != ""):
		return false, fmt.Errorf("a freeze of %s would do nothing, because %s; a protected writer can be frozen only if it is one service account, and not that of Sluice",
			describe(s), protection)
	case protection != "":
		harm = fmt.Sprintf("%s is protected, because %s, and the cluster may need its writes", describe(s), protection)
	case subjects.Name(&policy.Write{User: self.Status.UserInfo.Username, Groups: self.Status.UserInfo.Groups}):
		harm = "this would freeze you too: you could then still run sluice unfreeze, but make almost no other change"
	case slices.ContainsFunc(policy.WorkloadControllers(), func(user string) bool { return subjects.Name(writeOf(user)) }):
		harm = "this would freeze a workload controller, so no tenant would get new pods " +
			"(to stop one tenant's pods, give its namespace a RateLimitPolicy with limit: 0)"
	}
	if harm != "" && !o.force {
		return false, errors.New(harm + "; add --force if you mean it")
	}
	return protection != "", nil
}
