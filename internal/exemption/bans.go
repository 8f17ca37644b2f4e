package exemption

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
)

// Sluice's own kinds are protected, so that a harmful policy can always be removed. But
// they are stored in etcd like any other, and a writer that has been stopped must not fill
// etcd through them. So a ban, such as a freeze, also applies to these kinds. It still lets
// anybody delete one, and lets people write the cluster-scoped ones, which can end any ban.

// A banScope holds for the writes to Sluice's own kinds that a ban applies to.
type banScope struct {
	usual, withIncludeProtected clause.Clause
}

// newBanScope takes the clause for the writes that are protected whatever their resource.
func newBanScope(p *Protection, protected clause.Clause) banScope {
	byAccount := clause.User(policy.ServiceAccountUser(policy.Wildcard, policy.Wildcard))
	ownKinds := clause.All(
		clause.APIGroup(v1alpha1.GroupName),
		clause.Any(clause.ResourceName("ratelimitpolicies"), byAccount),
		clause.Not(bySluice(p)),
	)
	return banScope{usual: clause.All(ownKinds, clause.Not(protected)), withIncludeProtected: ownKinds}
}

// BanClause holds for the writes to Sluice's own kinds that a ban may limit. It takes in all
// of their deletes, of which Limitable leaves out those that do not store the object again.
func (t *Table) BanClause(includeProtected bool) clause.Clause {
	if includeProtected {
		return t.bans.withIncludeProtected
	}
	return t.bans.usual
}

// Limitable reports whether a policy may limit a write that has a Reason.
func (t *Table) Limitable(p *policy.Policy, w *policy.Write) bool {
	if w.Resource.Group != v1alpha1.GroupName {
		return p.Spec.IncludeProtected && t.Vital(w) == ""
	}
	removes := w.Operation == v1alpha1.OperationDelete && !w.Rewrites()
	return p.IsBan() && !removes && t.BanClause(p.Spec.IncludeProtected).Holds(w)
}
