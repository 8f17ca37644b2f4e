package stats

import (
	"errors"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
)

// A requester is the dry run that carries a question. RBAC has allowed it, so one with
// a namespace may know of that namespace, and one without of the whole cluster.
type requester struct{ *policy.Write }

func requesterOf(request *policy.Write, ownNamespace string) (requester, error) {
	inNamespace := request.Resource == policy.Resource{Name: "configmaps"} && request.Namespace != ""
	inCluster := request.Resource == policy.Resource{Group: v1alpha1.GroupName, Name: "ratelimitgrants"}
	if request.Resource.IsEviction() && request.Namespace == ownNamespace && request.Name == live.NoPod {
		request.Namespace, inCluster = "", true
	}
	if !request.DryRun || request.Operation != v1alpha1.OperationCreate || !inNamespace && !inCluster {
		return requester{}, errors.New("a question is the dry run of creating a ConfigMap or a RateLimitGrant")
	}
	return requester{request}, nil
}

// seesFigures reports whether the requester may know who writes to a budget, and how much.
func (r requester) seesFigures(m *policy.Match) bool {
	return r.Namespace == "" || namespaceOf(m.Policy, m.Budget) == r.Namespace
}

// speaksFor reports whether the requester may know of a user's budgets that span namespaces.
func (r requester) speaksFor(user string) bool {
	home, _, _ := policy.ServiceAccount(user)
	return r.Namespace == "" || user == r.User || home == r.Namespace
}

// prefixes returns how the cursors start of the budgets that the requester may know of.
// Of those that span namespaces, it may know of its own, of its namespace's service
// accounts', and of those that its own writes to its namespace would be charged to.
func (r requester) prefixes(policies *policy.Snapshot, labelsOf policy.NamespaceLabels) []string {
	if r.Namespace == "" {
		return []string{""}
	}
	prefixes := []string{hash(r.Namespace), userPrefix(r.User)}
	w := &policy.Write{User: r.User, Groups: r.Groups, Namespace: r.Namespace, At: r.At, Content: policy.Content{Extra: r.Content.Extra}}
	for _, p := range policies.Over("") {
		if p.MayMatchWriter(w, labelsOf) {
			own := p.Match(w, labelsOf)
			prefixes = append(prefixes, cursorOf(p, own.Budget, own.Key))
		}
	}
	return prefixes
}

// writeOf returns the write that is asked about, if the requester may know of it.
func (r requester) writeOf(asked *live.Write) (*policy.Write, error) {
	w := &policy.Write{
		User: asked.User, Groups: asked.Groups, Operation: asked.Operation, Namespace: asked.Namespace, Name: asked.Name, At: r.At,
		Resource: policy.Resource{Group: asked.Group, Name: asked.Resource, Subresource: asked.Subresource},
		Object:   &policy.Object{Labels: asked.Labels, Owner: policy.Owner{Kind: asked.OwnerKind, Name: asked.OwnerName}, Size: asked.Size},
		Content:  policy.Content{Extra: asked.Extra},
	}
	w.Content.ObjectUnknown, w.Content.OldObjectUnknown = true, true
	w.SetDeleted(asked.Deleted)
	switch {
	case w.User == "" || r.Namespace != "" && w.User == r.User:
		w.User, w.Groups, w.Content.Extra = r.User, r.Groups, r.Content.Extra
	case !r.speaksFor(w.User):
		return nil, errors.New("with the rights of one namespace, you can ask only about yourself and that namespace's service accounts")
	case r.Namespace != "":
		w.Groups, w.Content.Extra = policy.ImpliedGroups(w.User), nil // any others could be another tenant's
	}
	if r.Namespace != "" && w.TargetNamespace() != r.Namespace {
		return nil, errors.New("with the rights of one namespace, you can ask only about writes in that namespace")
	}
	return w, nil
}
