// Package exemption says which writes are protected from policies.
//
// The answer stands in one table. Sluice consults it for each write, and the
// webhook's match condition is made from it too, so that the API server does
// not send those writes at all. They therefore pass even while Sluice hangs.
//
// Two kinds of policy reach some of those writes all the same: one with includeProtected,
// and a ban. So does the storage guard. Such writes go to a webhook entry of their own,
// which always fails open.
//
// Locking: there is none, because a Table is immutable.
package exemption

import (
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
)

// A Reason says why a write is never limited. The empty reason means that it can be.
type Reason string

// The reasons.
const (
	ReasonResource  Reason = "Lease renewals, token and access reviews, and Sluice's policies are never limited"
	ReasonAdmission Reason = "the API server calls no webhook for admission's own configuration"
	ReasonOwnObject Reason = "the object is part of Sluice's own installation"

	ReasonNamespace      Reason = "the namespace is in protected.namespaces"
	ReasonExtraNamespace Reason = "the namespace is in protected.extraNamespaces"
	ReasonInfrastructure Reason = "the namespace holds the cluster's own machinery (protected.infrastructure)"

	ReasonUser                  Reason = "the user is in protected.users"
	ReasonGroup                 Reason = "the user has a group in protected.groups"
	ReasonExtraUser             Reason = "the user is in protected.extraUsers"
	ReasonExtraGroup            Reason = "the user has a group in protected.extraGroups"
	ReasonInfrastructureAccount Reason = "the service account belongs to the cluster's own machinery (protected.infrastructure)"
	ReasonControlPlane          Reason = "the user is part of a Kubernetes distribution's control plane"
	ReasonNetworkPlugin         Reason = "the user is a node's network plugin"
	ReasonJoiningNode           Reason = "the user is a node that is joining the cluster"
)

// A Table lists the writes that are never limited. It is immutable.
type Table struct {
	resources, objects, namespaces, writers section
	// vital are those of the above that not even a policy with includeProtected limits.
	vital section
	bans  banScope

	guarded, plugins clause.Clause
}

// A section is the rows that look at one side of a write.
type section struct {
	rows []row

	// provided must hold too, for any of the rows to count.
	provided clause.Clause
}

type row struct {
	reason Reason
	when   clause.Clause
}

// NewTable returns the table for an installation, in a cluster that serves the
// given API groups.
func NewTable(p Protection, apiGroups []string) *Table {
	infrastructure := p.Infrastructure
	if infrastructure == nil {
		infrastructure = infrastructureOf(apiGroups)
	}
	// Most floods of pods come through the workload controllers. So a pattern or
	// a group does not protect one of them; only its full name does.
	limitedControllers := slices.DeleteFunc(policy.WorkloadControllers(), func(user string) bool {
		return slices.Contains(p.Users, user) || slices.Contains(p.ExtraUsers, user)
	})

	t := &Table{
		resources: section{provided: clause.Always, rows: []row{
			{ReasonResource, clause.APIGroup("authentication.k8s.io", "authorization.k8s.io", v1alpha1.GroupName)},
			{ReasonResource, clause.All(clause.Resource("leases", "coordination.k8s.io"), clause.Operation(v1alpha1.OperationUpdate))},
			{ReasonResource, openShiftReview()},
			{ReasonAdmission, clause.APIGroup("admissionregistration.k8s.io")},
		}},
		objects: section{provided: clause.Always, rows: []row{
			{ReasonOwnObject, ownObject(&p)},
		}},
		namespaces: section{provided: clause.IsNamespaced(), rows: []row{
			{ReasonNamespace, clause.RequestNamespace(p.Namespaces...)},
			{ReasonExtraNamespace, clause.RequestNamespace(p.ExtraNamespaces...)},
			{ReasonInfrastructure, clause.RequestNamespace(infrastructure...)},
		}},
		writers: section{provided: clause.Not(clause.User(limitedControllers...)), rows: []row{
			{ReasonUser, clause.User(p.Users...)},
			{ReasonGroup, clause.InGroup(p.Groups...)},
			{ReasonExtraUser, clause.User(p.ExtraUsers...)},
			{ReasonExtraGroup, clause.InGroup(p.ExtraGroups...)},
			{ReasonJoiningNode, joiningNode()},
			{ReasonNetworkPlugin, nodeNetworkPlugin()},
			{ReasonInfrastructureAccount, accountsOf(infrastructure)},
			{ReasonControlPlane, controlPlane()},
		}},
	}
	t.vital = vitalSection(&p, t.namespaces.clause())
	t.bans = newBanScope(&p, clause.Any(t.namespaces.clause(), t.writers.clause()))
	t.plugins = pluginClause(infrastructure)
	t.guarded = guardedClause(&p, t.vital.clause(), t.writers.clause(), t.plugins)
	return t
}

func (t *Table) sections() [4]*section {
	return [...]*section{&t.resources, &t.objects, &t.namespaces, &t.writers}
}

// Reason says why a write is never limited, if that is so.
func (t *Table) Reason(w *policy.Write) Reason {
	for _, s := range t.sections() {
		if reason := s.reason(w); reason != "" {
			return reason
		}
	}
	return ""
}

// Clause holds for exactly the writes that have a Reason.
func (t *Table) Clause() clause.Clause {
	var sections []clause.Clause
	for _, s := range t.sections() {
		sections = append(sections, s.clause())
	}
	return clause.Any(sections...)
}

// WriterClause holds for the writes for which ForWriter gives a reason.
func (t *Table) WriterClause() clause.Clause { return t.writers.clause() }

// ForResource says why an operation on a resource is never limited, whoever makes it and wherever.
func (t *Table) ForResource(operation v1alpha1.Operation, r policy.Resource) Reason {
	return t.resources.reason(&policy.Write{Operation: operation, Resource: r})
}

// ForNamespace says why no write in a namespace is limited.
func (t *Table) ForNamespace(name string) Reason {
	return t.namespaces.reason(&policy.Write{Namespace: name})
}

// ForWriter says why no write of a user is limited.
func (t *Table) ForWriter(user string, groups []string) Reason {
	return t.writers.reason(&policy.Write{User: user, Groups: groups})
}

func (s *section) clause() clause.Clause {
	rows := make([]clause.Clause, len(s.rows))
	for i, r := range s.rows {
		rows[i] = r.when
	}
	return clause.All(clause.Any(rows...), s.provided)
}

func (s *section) reason(w *policy.Write) Reason {
	for _, r := range s.rows {
		if r.when.Holds(w) && s.provided.Holds(w) {
			return r.reason
		}
	}
	return ""
}
