package admission

import (
	"errors"
	"slices"

	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/losses"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/condition"
)

// An Assessor works out what a write would be charged. It is safe for concurrent use.
type Assessor struct {
	// Exemptions returns the current table, which follows what the cluster runs.
	Exemptions func() *exemption.Table

	NamespaceLabels policy.NamespaceLabels

	// Cluster is nil for writes from a log, whose deletes then cannot be priced.
	Cluster losses.Cluster
}

// An Assessment has either Charges, or a Skip that says why there are none.
type Assessment struct {
	Charges []Charge
	Skip    Skip
	// Free are the policies that match the write, and charge it nothing.
	Free []Charge

	// Exemption is set for a protected write, which few policies can charge: see exemption.Table.Limitable.
	Exemption exemption.Reason
	// Vital says why includeProtected would not help, for a protected write that no policy has matched.
	Vital exemption.Reason

	// Failures are the policies that could not tell whether they apply.
	Failures []Failure
}

// A Skip says why a write is charged nothing.
type Skip string

// The reasons to skip.
const (
	SkipDryRun    Skip = "dry runs"
	SkipExempt    Skip = "protected"
	SkipUnmatched Skip = "matched by no policy"
	// SkipUnknown is for a write from a log or from flags, of which too little is known.
	SkipUnknown Skip = "not known well enough"
	SkipFree    Skip = "free"
)

// A Failure is an error from one of a policy's predicates.
type Failure struct {
	Policy *policy.Policy
	// Field is the one that failed, or "" if the policy was taken to apply.
	Field string
	Err   error
}

// IsUnknown reports whether too little is known of the write, as opposed to a fault of the policy.
func (f Failure) IsUnknown() bool {
	return errors.Is(f.Err, ErrNoSize) || errors.Is(f.Err, ErrNoPrice) || errors.Is(f.Err, condition.ErrNoObject)
}

// Assess takes a write through the first three steps.
func (a *Assessor) Assess(policies *policy.Snapshot, w *policy.Write) Assessment {
	// 1. Exempt.
	if w.DryRun {
		return Assessment{Skip: SkipDryRun}
	}
	table := a.Exemptions()
	found := Assessment{Exemption: table.Reason(w)}

	// 2. Match.
	a.match(policies, table, w, &found)
	switch {
	case len(found.Charges) > 0:
	case slices.ContainsFunc(found.Failures, Failure.IsUnknown):
		found.Skip = SkipUnknown
		return found
	case found.Exemption != "":
		found.Skip, found.Vital = SkipExempt, table.Vital(w)
		return found
	default:
		found.Skip = SkipUnmatched
		return found
	}

	// 3. Cost.
	for i := range found.Charges {
		c := &found.Charges[i]
		if err := a.setCost(c, table, w); err != nil {
			found.Failures = append(found.Failures, Failure{c.Policy, "spec.unit", err})
		} else if c.Cost == 0 {
			found.Free = append(found.Free, *c)
		}
	}
	found.Charges = slices.DeleteFunc(found.Charges, func(c Charge) bool { return c.Cost == 0 })
	if len(found.Charges) == 0 {
		found.Charges, found.Skip = nil, SkipFree
	}
	if found.Skip != "" && slices.ContainsFunc(found.Failures, Failure.IsUnknown) {
		found.Skip = SkipUnknown
	}
	return found
}

func (a *Assessor) match(policies *policy.Snapshot, table *exemption.Table, w *policy.Write, found *Assessment) {
	for p := range policies.Candidates(w, a.NamespaceLabels) {
		if found.Exemption != "" && !table.Limitable(p, w) {
			continue
		}
		field, err := p.Mismatch(w, a.NamespaceLabels)
		if err != nil {
			found.Failures = append(found.Failures, Failure{p, field, err})
		}
		if field == "" {
			if found.Charges == nil {
				found.Charges = make([]Charge, 0, 2) // as many as the starting policies make
			}
			found.Charges = append(found.Charges, Charge{Match: p.Match(w, a.NamespaceLabels)})
		}
	}
}
