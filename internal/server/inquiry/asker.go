package inquiry

import (
	"errors"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
)

// An asker is the dry run that carries a question. RBAC has allowed it, so one with
// a namespace may know of that namespace, and one without of the whole cluster.
type asker struct{ *policy.Write }

func askerOf(carrier *policy.Write) (asker, error) {
	inNamespace := carrier.Resource == policy.Resource{Name: "configmaps"} && carrier.Namespace != ""
	inCluster := carrier.Resource == policy.Resource{Group: v1alpha1.GroupName, Name: "ratelimitgrants"}
	if !carrier.DryRun || carrier.Operation != v1alpha1.OperationCreate || !inNamespace && !inCluster {
		return asker{}, errors.New("a question is the dry run of creating a ConfigMap or a RateLimitGrant")
	}
	return asker{carrier}, nil
}

// seesFigures reports whether the asker may know who writes to a budget, and how much.
func (a asker) seesFigures(m *policy.Match) bool {
	return a.Namespace == "" || m.Policy.Namespace == a.Namespace || m.Budget.Value(policy.PartNamespace) == a.Namespace
}

// speaksFor reports whether the asker may know of a user's budgets that span namespaces.
func (a asker) speaksFor(user string) bool {
	home, _, _ := policy.ServiceAccount(user)
	return a.Namespace == "" || user == a.User || home == a.Namespace
}

// visibility returns a test of whether the asker may know of a budget at all. Of
// those that span namespaces, it may know of its own service accounts', and of those
// that its own writes to its namespace would be charged to.
func (a asker) visibility(policies *policy.Snapshot, labelsOf policy.NamespaceLabels) func(*policy.Match) bool {
	own := map[*policy.Policy]string{}
	if a.Namespace != "" {
		w := &policy.Write{User: a.User, Groups: a.Groups, Namespace: a.Namespace, At: a.At, Content: policy.Content{Extra: a.Content.Extra}}
		for _, p := range policies.Over(w.TargetNamespace()) {
			if p.MayMatchWriter(w, labelsOf) {
				own[p] = p.Match(w, labelsOf).Key
			}
		}
	}
	return func(m *policy.Match) bool {
		if a.seesFigures(m) {
			return true
		}
		if m.Policy.Namespace != "" || m.Budget.Value(policy.PartNamespace) != "" {
			return false
		}
		user := m.Budget.Value(policy.PartUser)
		return user != "" && a.speaksFor(user) || own[m.Policy] == m.Key
	}
}

// writeOf returns the write that is asked about, if the asker may know of it.
func (a asker) writeOf(asked *live.Write) (*policy.Write, error) {
	w := &policy.Write{
		User: asked.User, Groups: asked.Groups, Operation: asked.Operation, Namespace: asked.Namespace, Name: asked.Name, At: a.At,
		Resource: policy.Resource{Group: asked.Group, Name: asked.Resource, Subresource: asked.Subresource},
		Object:   &policy.Object{Labels: asked.Labels, Owner: policy.Owner{Kind: asked.OwnerKind, Name: asked.OwnerName}, Size: asked.Size},
		Content:  policy.Content{Extra: asked.Extra},
	}
	w.Content.ObjectUnknown, w.Content.OldObjectUnknown = true, true
	switch {
	case w.User == "" || a.Namespace != "" && w.User == a.User:
		w.User, w.Groups, w.Content.Extra = a.User, a.Groups, a.Content.Extra
	case !a.speaksFor(w.User):
		return nil, errors.New("with the rights of one namespace, you can ask only about yourself and that namespace's service accounts")
	case a.Namespace != "":
		w.Groups, w.Content.Extra = policy.ImpliedGroups(w.User), nil // any others could be another tenant's
	}
	if a.Namespace != "" && w.TargetNamespace() != a.Namespace {
		return nil, errors.New("with the rights of one namespace, you can ask only about writes in that namespace")
	}
	return w, nil
}
