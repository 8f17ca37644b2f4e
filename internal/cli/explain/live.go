package explain

import (
	"cmp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli/ask"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
)

// addLive asks Sluice what is left of each budget. Sluice also knows the cluster
// policies and the grants that the user may not read.
func (s *clusterSource) addLive(r *result, w *policy.Write) {
	applies := func(f finding) bool { return f.Applies || f.Unknown }
	if w.Operation == "" || s.whyUnread == "" && !slices.ContainsFunc(r.Policies, applies) {
		return
	}
	question := live.Question{Write: &live.Write{
		User: w.User, Groups: w.Groups, Extra: w.Content.Extra, Operation: w.Operation, Namespace: w.Namespace, Name: w.Name,
		Group: w.Resource.Group, Resource: w.Resource.Name, Subresource: w.Resource.Subresource,
		Labels: w.Object.Labels, OwnerKind: w.Object.Owner.Kind, OwnerName: w.Object.Owner.Name, Size: w.Object.Size,
	}}
	if w.Operation == v1alpha1.OperationDelete && w.KnowsDeleted() {
		question.Write.Deleted = w.Deleted()
	}
	answer, err := ask.Ask(s.command.Context(), s.cluster, "", question)
	if apierrors.IsForbidden(err) && w.TargetNamespace() != "" {
		answer, err = ask.Ask(s.command.Context(), s.cluster, w.TargetNamespace(), question)
	}
	if err != nil {
		s.warn(cmp.Or(s.whyUnread, "what is left of each budget is not shown") + "; " + err.Error())
		r.incomplete = s.whyUnread != ""
		return
	}

	for i := range answer.Budgets {
		b := &answer.Budgets[i]
		at := slices.IndexFunc(r.Policies, func(f finding) bool { return f.Policy == b.Policy })
		if at < 0 {
			at, r.Policies, r.Protected = len(r.Policies), append(r.Policies, findingOf(b)), ""
		}
		if f := &r.Policies[at]; f.Applies {
			f.addBudget(b)
		}
	}
	r.onlyApplying = s.whyUnread != ""
}

// findingOf returns the finding on a policy that the user may not read, from Sluice's answer.
func findingOf(b *live.Budget) finding {
	f := finding{Policy: b.Policy, Mode: b.Mode, Applies: true, appliedLimit: &appliedLimit{}}
	if b.DependsOnContent {
		f.Notes = append(f.Notes, "It applies only if the object meets its conditions.")
	}
	if b.Message != "" {
		f.Notes = append(f.Notes, b.Message)
	}
	return f
}

// addBudget adds what Sluice has said of the policy's budget. Its limit wins, because Sluice knows every grant.
func (f *finding) addBudget(b *live.Budget) {
	if f.Period == "" || f.Override != b.Override {
		f.Field, f.Algorithm, f.Period, f.Override, f.Message = fieldOf(b.Override), b.Algorithm, b.Period, b.Override, b.Message
		if f.Limit, f.Burst, f.Unit = b.Limit, b.Burst, ""; b.InBytes {
			f.Unit = v1alpha1.UnitKiB
		}
		if b.InBytes && b.Limit%1024 == 0 && b.Burst%1024 == 0 {
			f.Limit, f.Burst, f.Unit = b.Limit/1024, b.Burst/1024, v1alpha1.UnitMiB
		}
	}
	if b.Why != "" {
		f.Price, f.Unit = &price{Losses: &b.Cost, Why: b.Why}, v1alpha1.UnitLosses
	}
	f.Budget, f.LockedOut = b.Budget, b.LockedOut
	if b.Hidden {
		f.Notes = slices.Insert(f.Notes, 0, "What is left of the budget is not shown, because other namespaces share it.")
		return
	}
	f.Live = &balance{Left: b.Left, FullInSeconds: b.FullInSeconds, WaitSeconds: b.WaitSeconds}

	note := "The budget has " + b.Amount(b.Left) + " left"
	if b.FullInSeconds > 0 {
		note += ", and is full again in " + live.Seconds(b.FullInSeconds)
	}
	switch wait := b.Wait(); {
	case b.WaitSeconds < 0 && !b.LockedOut:
		note += ". This write is over the limit, and waiting will not help"
	case b.WaitSeconds < 0:
		note += ". This write would have to wait until the budget is reset"
	case wait != "":
		note += ". This write would have to wait " + wait
	}
	f.Notes = slices.Insert(f.Notes, 0, note+".")
}
