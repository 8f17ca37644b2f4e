package validate

import (
	"cmp"
	"fmt"
	"slices"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/policyfile"
)

type severity string

const (
	severityError   severity = "error"
	severityWarning severity = "warning"
)

type report struct {
	// Policies and Grants count those that the API server would accept.
	Policies int       `json:"policies"`
	Grants   int       `json:"grants"`
	Guard    bool      `json:"storageGuard"`
	Skipped  int       `json:"skipped"`
	Errors   int       `json:"errors"`
	Problems []problem `json:"problems"`
}

type problem struct {
	Severity severity `json:"severity"`
	policyfile.Problem
}

func (r *report) add(s severity, p policyfile.Problem) {
	if r.Problems = append(r.Problems, problem{s, p}); s == severityError {
		r.Errors++
	}
}

func (r *report) sort() {
	slices.SortStableFunc(r.Problems, func(a, b problem) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
}

func (r *report) Describe(t *cli.Table) {
	for _, p := range r.Problems {
		t.Line(p.Place()+":", string(p.Severity)+":", p.Text())
	}
	policies, grants := count(r.Policies, "policy", "policies"), count(r.Grants, "grant", "grants")
	if r.Errors == 0 && r.Guard {
		t.Line(fmt.Sprintf("Found no error in %s, %s and the storage guard.", policies, grants))
	} else if r.Errors == 0 {
		t.Line(fmt.Sprintf("Found no error in %s and %s.", policies, grants))
	}
	if r.Skipped > 0 {
		t.Line(fmt.Sprintf("Skipped %s of other kinds.", count(r.Skipped, "object", "objects")))
	}
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
