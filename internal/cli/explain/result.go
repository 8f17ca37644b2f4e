package explain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/condition"
	"sluice.dev/sluice/limiter"
)

type result struct {
	User      string             `json:"user"`
	Groups    []string           `json:"groups"`
	Operation v1alpha1.Operation `json:"operation,omitempty"`
	Resource  string             `json:"resource"`
	Namespace string             `json:"namespace,omitempty"`

	// Protected says why no policy can limit the write.
	Protected string    `json:"protected,omitempty"`
	Policies  []finding `json:"policies"`
	// StorageGuard says in sentences how the guard bears on the write, if there is one.
	StorageGuard string `json:"storageGuard,omitempty"`

	// One of these is set if the user may not read the cluster policies. With onlyApplying,
	// Sluice has named those that apply. With incomplete, it could not be asked.
	onlyApplying, incomplete bool
}

// A finding says whether one policy applies to the write, and why.
type finding struct {
	Policy  string        `json:"policy"`
	Mode    v1alpha1.Mode `json:"mode"`
	Applies bool          `json:"applies"`

	// Unknown is set if it takes more of the object to tell whether the policy applies.
	Unknown bool `json:"unknown,omitempty"`
	// Field is the one that rules the policy out, or else the one that gives the limit.
	Field string `json:"field"`
	*appliedLimit
	// Notes are sentences on what else bears on the write.
	Notes []string `json:"notes,omitempty"`
}

// An appliedLimit is the limit that a matching policy gives the write.
type appliedLimit struct {
	Algorithm v1alpha1.Algorithm `json:"algorithm"`
	Limit     int                `json:"limit"`
	Unit      v1alpha1.Unit      `json:"unit,omitempty"`
	Period    string             `json:"period"`
	Burst     int                `json:"burst,omitempty"`
	Override  string             `json:"override,omitempty"`
	Budget    string             `json:"budget"`
	// CostKiB is set under a policy in bytes, if the size of the object is known.
	CostKiB int `json:"costKiB,omitempty"`
	// Price is set under a policy in Losses.
	Price *price `json:"price,omitempty"`
	// Unlimited is set if a grant lifts the limit.
	Unlimited bool   `json:"unlimited,omitempty"`
	LockedOut bool   `json:"shut,omitempty"`
	Message   string `json:"message,omitempty"`
	// Live is set if Sluice has said what the budget has left.
	Live *balance `json:"live,omitempty"`
}

// A balance is in requests, or in KiB under a policy in bytes. A time of -1 is for ever.
type balance struct {
	Left          int     `json:"left"`
	FullInSeconds float64 `json:"fullInSeconds"`
	WaitSeconds   float64 `json:"waitSeconds"`
}

func explain(w *policy.Write, policies *policy.Snapshot, assessor admission.Assessor, lockouts *lockout.Tracker) *result {
	assessment := assessor.Assess(policies, w)
	r := &result{User: w.User, Groups: w.Groups, Operation: w.Operation, Resource: w.Resource.String(), Namespace: w.TargetNamespace(), Policies: []finding{}}
	includesProtected := slices.ContainsFunc(policies.Policies(), func(p *policy.Policy) bool { return p.Spec.IncludeProtected })
	switch {
	case w.Operation == "":
		r.Protected = "admission never sees reads"
	case assessment.Vital != "" && includesProtected:
		r.Protected = string(assessment.Vital)
	case assessment.Skip == admission.SkipExempt:
		r.Protected = string(assessment.Exemption)
	}
	if r.Protected != "" {
		return r
	}

	for _, p := range policies.Policies() {
		f := finding{Policy: p.Key(), Mode: p.Mode}
		field, err := p.Mismatch(w, assessor.NamespaceLabels)
		switch {
		case assessment.Exemption != "" && !assessor.Exemptions().Limitable(p, w):
			f.Field = "spec.includeProtected (" + string(assessment.Exemption) + ")"
		case errors.Is(err, condition.ErrNoObject):
			f.Unknown, f.Field = true, field
			f.Notes = append(f.Notes, "A condition reads the object. Give the new object, or the one to delete, with --object.")
		case field != "" && err != nil:
			f.Field = field + " (" + display.Lines(err.Error()) + ")"
		case field != "":
			f.Field = field
		default:
			m := p.Match(w, assessor.NamespaceLabels)
			if f.setMatch(&m, &assessment, err); p.InLosses() {
				f.Price = priceOf(p, w, &assessment)
			}
			if l := lockouts.Find(&m, w); l != nil {
				f.noteLockout(l.Remaining(p, w.At))
			}
		}
		r.Policies = append(r.Policies, f)
	}
	return r
}

// setMatch fills in a finding on a policy that matches. The error is from a condition that was taken to be true.
func (f *finding) setMatch(m *policy.Match, assessment *admission.Assessment, assumed error) {
	p := m.Policy
	f.Applies, f.Field, f.appliedLimit = true, fieldOf(m.Override), describe(m)

	note := func(holds bool, text string) {
		if holds {
			f.Notes = append(f.Notes, text)
		}
	}
	i := slices.IndexFunc(assessment.Charges, func(c admission.Charge) bool { return c.Policy == p })
	if i >= 0 && p.InBytes() {
		f.CostKiB = assessment.Charges[i].Cost
	}
	sizeUnknown := slices.ContainsFunc(assessment.Failures, func(f admission.Failure) bool { return f.Policy == p && errors.Is(f.Err, admission.ErrNoSize) })
	note(sizeUnknown, "The write costs the size of its object. Give the object with --object to see that.")
	note(f.CostKiB > 0, fmt.Sprintf("The write costs %d KiB, before the API server adds its defaults and managed fields.", f.CostKiB))
	note(i < 0 && !sizeUnknown && !p.InLosses() && !m.IsUnlimited(), "The write only finishes what another has paid for, so it pays only for the bytes that it adds.")
	note(assumed != nil, fmt.Sprintf("It applies because of %v.", assumed))
	if when := p.Spec.EnforceWhen; when != nil {
		note(true, "It acts in mode "+string(p.Spec.Mode)+" only while etcd's database is over "+when.StorageAbove+".")
	}
	if end := p.Spec.ExpiresAt; end != nil {
		note(true, "It expires at "+end.UTC().Format(time.RFC3339)+".")
	}
	note(p.Message != "", "Its refusals say: "+p.Message)
}

// fieldOf names the field or the grant that gives the limit. The override is "" for the policy's own limit.
func fieldOf(override string) string {
	if grant, ok := strings.CutPrefix(override, policy.GrantPrefix); ok {
		return "RateLimitGrant " + grant
	} else if override != "" {
		return "spec.overrides[" + override + "]"
	}
	return "spec.limit"
}

func (f *finding) noteLockout(left time.Duration) {
	if f.LockedOut = left > 0; left == limiter.Never {
		f.Notes = append(f.Notes, "The budget is shut until it is reset.")
	} else if f.LockedOut {
		f.Notes = append(f.Notes, "The budget is shut for another "+display.Duration(left.Round(time.Second))+".")
	}
}

func describe(m *policy.Match) *appliedLimit {
	p := m.Policy
	limit := &appliedLimit{
		Algorithm: p.Spec.Algorithm, Limit: p.InUnits(m.Limit.Requests), Period: p.Spec.Period,
		Override: m.Override, Budget: m.Budget.Describe(p), Message: p.Message, Unlimited: m.IsUnlimited(),
	}
	if p.InBytes() || p.InLosses() {
		limit.Unit = p.Spec.Unit
	}
	if a := m.Limit.Algorithm; limit.Limit > 0 && (a == limiter.TokenBucket || a == limiter.LeakyBucket) {
		limit.Burst = cmp.Or(p.InUnits(m.Limit.Burst), limit.Limit)
	}
	return limit
}

func (r *result) Describe(t *cli.Table) {
	where := "(cluster-scoped)"
	if r.Namespace != "" {
		where = "in namespace " + display.Name(r.Namespace)
	}
	t.Line(cmp.Or(string(r.Operation), "A read of"), display.Name(r.Resource), where, "by", display.Name(r.User))
	t.Line("Groups:", display.Name(strings.Join(r.Groups, ", ")))
	t.Line()
	if r.describePolicies(t); r.StorageGuard != "" {
		t.Line()
		t.Line(r.StorageGuard)
	}
}

func (r *result) describePolicies(t *cli.Table) {
	switch {
	case r.Protected != "":
		t.Line("No policy can limit this:", r.Protected+".")
		return
	case len(r.Policies) == 0 && r.incomplete:
		t.Line("The namespace has no policy. Whether a cluster policy applies is not known.")
		return
	case len(r.Policies) == 0 && r.onlyApplying:
		t.Line("No policy applies to this write.")
		return
	case len(r.Policies) == 0:
		t.Line("There is no policy for the cluster or the namespace.")
		return
	}

	t.Row("POLICY", "MODE", "APPLIES", "DECIDED BY", "LIMIT", "BUDGET")
	for _, f := range r.Policies {
		if f.Unknown {
			t.Row(f.Policy, string(f.Mode), "cannot tell", f.Field, "", "")
			continue
		} else if !f.Applies {
			t.Row(f.Policy, string(f.Mode), "no", f.Field, "", "")
			continue
		}
		limit := string(f.Algorithm) + " " + strings.TrimSpace(strconv.Itoa(f.Limit)+" "+string(f.Unit)) + " per " + f.Period
		if f.Burst != 0 && f.Burst != f.Limit {
			limit += ", burst " + strconv.Itoa(f.Burst)
		}
		if f.Unlimited {
			limit = "none"
		}
		t.Row(f.Policy, string(f.Mode), "yes", f.Field, limit, f.Budget)
	}

	gap := sync.OnceFunc(func() { t.Line() })
	for _, f := range r.Policies {
		if f.appliedLimit != nil && f.Price != nil {
			gap()
			t.Line(f.Policy+":", f.Price.String())
		}
		for _, note := range f.Notes {
			gap()
			t.Line(f.Policy+":", note)
		}
	}
}
