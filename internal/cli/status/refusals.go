package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
)

func (s *status) refusalSection() section {
	if s.Traffic == nil || s.Traffic.WatchedSeconds == 0 && s.Traffic.Total.Over() == 0 {
		return section{}
	}
	total := s.Traffic.Total
	x := section{severity: refusing, next: s.inScope("sluice top"), rows: [][]string{{"WRITER", "NAMESPACE", "POLICY", "REFUSED", "WOULD BE"}}}
	switch writes := display.CountOf(total.Refused, "write", "writes"); {
	case total.Over() == 0:
		return section{severity: fine, headline: "Nobody was refused " + s.period() + "."}
	case total.Refused == 0:
		x.severity, x.headline = wouldRefuse, fmt.Sprintf("Mode Enforce would have refused %s %s.", display.CountOf(total.WouldRefuse, "write", "writes"), s.period())
	default:
		x.headline = fmt.Sprintf("Sluice has refused %s %s.", writes, s.period())
	}
	flows := history.Sum(s.Traffic.Flows, history.Fields{Writer: true, Namespace: true, Policy: true}.Of)
	history.SortBy(flows, history.Counts.Over)
	for _, f := range flows {
		if f.Over() > 0 {
			x.rows = append(x.rows, []string{cli.WriterName(f.Writer), display.Name(f.Namespace), policyName(f.Policy), display.Count(f.Refused), display.Count(f.WouldRefuse)})
		}
	}
	if total.WouldRefuse == 0 {
		for i, row := range x.rows {
			x.rows[i] = row[:len(row)-1]
		}
	}
	return x
}

// policyName leaves out the name of the storage guard, of which there is only one.
func policyName(key string) string {
	if key == policy.GuardKind+"/"+v1alpha1.StorageGuardName {
		return policy.GuardKind
	}
	return display.Name(key)
}

func (s *status) lockoutSection() section {
	if len(s.Lockouts) == 0 {
		return section{}
	}
	shown := slices.DeleteFunc(slices.Clone(s.Lockouts), func(l lockout) bool { return l.Predicted })
	x := section{severity: lockedOut, headline: display.CountOf(int64(len(shown)), "budget is", "budgets are") + " locked out."}
	if len(shown) == 0 {
		shown = slices.Clone(s.Lockouts)
		x = section{severity: wouldRefuse, headline: "Mode Enforce would have locked out " + display.CountOf(int64(len(shown)), "budget", "budgets") + "."}
	}
	slices.SortStableFunc(shown, func(a, b lockout) int { return b.Since.Compare(a.Since) })
	x.rows = [][]string{{"WHO", "POLICY", "SINCE"}}
	for _, l := range shown {
		row := []string{strings.Join(strings.Fields(display.Lines(strings.ReplaceAll(l.Budget, "system:serviceaccount:", ""))), " "), display.Name(l.Policy), ""}
		if !l.Since.IsZero() {
			row[2] = s.ago(l.Since) + " ago"
		}
		x.rows = append(x.rows, row)
	}
	if s.isDown() && x.severity == lockedOut {
		x.sentences = []string{"An UntilReset lockout on deletes holds while Sluice is down, but only if its webhook is still registered. " +
			"Deleting the lockout would not end it before Sluice is back."}
	} else if shown[0].Name != "" {
		x.sentences, x.next = []string{"A lockout lists what was deleted. Delete it to end it."}, []string{"kubectl describe sll", display.ShellWord(shown[0].Name)}
	}
	return x
}

func (s *status) freezeSection() section {
	return s.exceptionSection(s.Freezes, "freeze is", "freezes are")
}

func (s *status) grantSection() section {
	return s.exceptionSection(s.Grants, "grant is", "grants are")
}

func (s *status) exceptionSection(exceptions []exception, one, several string) section {
	if len(exceptions) == 0 {
		return section{}
	}
	x := section{severity: inForce, headline: display.CountOf(int64(len(exceptions)), one, several) + " in force.", rows: [][]string{{"FOR", "ENDS IN", "REASON"}}}
	for _, e := range exceptions {
		var whom []string
		for _, subject := range e.Subjects {
			whom = append(whom, display.Name(strings.TrimPrefix(subject.Namespace+":"+subject.Name, ":")))
		}
		if len(e.Namespaces) > 0 {
			whom = append(whom, "in "+display.Name(strings.Join(e.Namespaces, ",")))
		}
		end := ""
		if !e.Until.IsZero() {
			end = s.until(e.Until)
		}
		x.rows = append(x.rows, []string{strings.Join(whom, " "), cmp.Or(end, "never"), display.Name(e.Reason)})
	}
	return x
}
