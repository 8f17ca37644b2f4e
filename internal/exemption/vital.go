package exemption

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
)

// The reasons that hold even against includeProtected, beside ReasonResource,
// ReasonAdmission and ReasonOwnObject.
const (
	ReasonSluice     Reason = "it is made by Sluice or the API server, or in Sluice's namespace"
	ReasonNodeStatus Reason = "a node that cannot write its status is taken for dead"
	ReasonLeadership Reason = "Leases and tokens in a protected namespace keep nodes and leaders alive"
)

// vitalSection lists what keeps nodes Ready, leaders elected and Sluice able to
// restart, so that a harmful policy can always be deleted and leaves a cluster behind.
func vitalSection(p *Protection, inProtectedNamespace clause.Clause) section {
	tokenRequest := clause.All(clause.Resource("serviceaccounts", ""), clause.Subresource("token"))
	return section{provided: clause.Always, rows: []row{
		{ReasonResource, clause.Any(clause.APIGroup("authentication.k8s.io", "authorization.k8s.io", v1alpha1.GroupName), openShiftReview())},
		{ReasonAdmission, clause.APIGroup("admissionregistration.k8s.io")},
		{ReasonOwnObject, ownObject(p)},
		{ReasonSluice, bySluice(p)},
		{ReasonNodeStatus, clause.All(clause.Resource("nodes", ""), clause.Subresource("status"))},
		{ReasonLeadership, clause.All(clause.Any(clause.Resource("leases", "coordination.k8s.io"), tokenRequest), inProtectedNamespace)},
	}}
}

// bySluice holds for the writes of Sluice and of the API server itself, and for those in Sluice's namespace.
func bySluice(p *Protection) clause.Clause {
	sluice := clause.User("system:apiserver")
	if p.OwnNamespace != "" {
		sluice = clause.Any(sluice, clause.RequestNamespace(p.OwnNamespace))
	}
	if p.OwnUser != "" {
		sluice = clause.Any(sluice, clause.User(p.OwnUser))
	}
	return sluice
}

// Vital says why not even a policy with includeProtected limits a write that has a Reason.
func (t *Table) Vital(w *policy.Write) Reason { return t.vital.reason(w) }

// VitalClause holds for exactly the writes for which Vital gives a reason.
func (t *Table) VitalClause() clause.Clause { return t.vital.clause() }

// ForIncludeProtected returns the table as a policy with includeProtected meets it.
func (t *Table) ForIncludeProtected() *Table {
	return &Table{resources: t.vital, objects: t.vital, namespaces: t.vital, writers: t.vital, vital: t.vital, bans: t.bans}
}
