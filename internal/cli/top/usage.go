package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/ask"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
)

// fileWidth is that of a table which is not printed on a terminal.
const fileWidth = 120

type usage struct {
	*live.Usage

	namespace string
	// count includes the budgets that --limit has left out.
	count, width int
}

func (o *options) collectUsage(command *cobra.Command) (cli.Result, error) {
	namespace, _, err := o.cluster.CurrentNamespace()
	if err != nil {
		return nil, err
	}
	if o.cluster.AllNamespaces {
		namespace = ""
	}
	width := cmp.Or(cli.TerminalWidth(command.OutOrStdout()), fileWidth)
	if len(o.by) > 0 {
		return o.collectTraffic(command.Context(), namespace, width)
	}
	answer, err := ask.Within(command.Context(), o.cluster, namespace, live.Question{})
	if err != nil {
		return nil, err
	}
	sortBudgets(answer.Budgets)
	u := &usage{answer, namespace, len(answer.Budgets), width}
	u.Budgets = u.Budgets[:min(u.count, o.limit)]
	return u, nil
}

// sortBudgets sorts by the share of its limit that a budget uses now, and then by the share at its peak.
func sortBudgets(budgets []live.Budget) {
	share := func(amount int, b *live.Budget) float64 { return float64(amount) / float64(max(1, b.Limit)) }
	slices.SortFunc(budgets, func(a, b live.Budget) int {
		return cmp.Or(cmp.Compare(share(b.Rate, &b), share(a.Rate, &a)), cmp.Compare(share(b.Peak, &b), share(a.Peak, &a)),
			cmp.Compare(b.Over, a.Over), cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Budget, b.Budget))
	})
}

func (u *usage) Describe(t *cli.Table) {
	switch {
	case len(u.Budgets) > 0:
		t.Lines(cli.Columns(u.rows(), u.width))
	case u.namespace == "":
		t.Line("No budget is in use. Sluice sees only the writes that a policy matches.")
	default:
		t.Line("No budget is in use in namespace", display.Name(u.namespace)+". Add -A for every namespace.")
	}
	describeMessages(t, u.Budgets)

	notes := []string{fmt.Sprintf("Counting since %s (%s). RATE is of the last period, and PEAK of the busiest one in the last seven days.",
		u.Since.UTC().Format(time.RFC3339), age(metav1.NewTime(u.Since)))}
	if left := u.count - len(u.Budgets); left > 0 {
		notes = append(notes, fmt.Sprintf("This leaves out %d of %d budgets, which use less of their limits. See --limit, --by and -o json.", left, u.count))
	}
	if slices.ContainsFunc(u.Budgets, func(b live.Budget) bool { return b.Spans }) {
		notes = append(notes, "Of a budget that spans namespaces, you see only what is left.")
	}
	if u.Omitted > 0 {
		notes = append(notes, fmt.Sprintf("Some budgets with little use may be missing. Sluice has had no room for %d in the whole cluster.", u.Omitted))
	}
	describeNotes(t, append(notes, u.Caveat), u.width)
}

func describeNotes(t *cli.Table, notes []string, width int) {
	t.Line()
	for _, note := range notes {
		t.Lines(cli.Wrap(note, width))
	}
}

// rows names the chief writers beside their budget.
func (u *usage) rows() [][]string {
	rows := [][]string{{"POLICY", "MODE", "LIMIT", "RATE", "PEAK", "LEFT", "WAIT", "BUDGET"}}
	for i := range u.Budgets {
		b := &u.Budgets[i]
		rate, peak, name := b.Amount(b.Rate), b.Amount(b.Peak), nameOf(b)
		if b.Spans {
			rate, peak = "", ""
		}
		if len(b.Writers) > 0 {
			name += ", by " + writersOf(b)
		}
		rows = append(rows, []string{b.Policy, string(b.Mode), limitOf(b), rate, peak, b.Amount(b.Left), b.Wait(), strings.ReplaceAll(name, "system:serviceaccount:", "")})
	}
	return rows
}

func limitOf(b *live.Budget) string { return b.Amount(b.Limit) + " per " + b.Period }

func nameOf(b *live.Budget) string {
	return display.Lines(b.Budget + policy.DescribeOverride(b.Override))
}

func writersOf(b *live.Budget) string {
	var writers []string
	for _, w := range b.Writers {
		figures := b.Amount(w.Amount)
		if w.HeldSeconds > 0 {
			figures += ", held " + heldFor(w.HeldSeconds)
		}
		writers = append(writers, display.Name(w.User)+" ("+figures+")")
	}
	return strings.Join(writers, ", ")
}

func heldFor(seconds float64) string {
	return display.Duration(time.Duration(seconds * float64(time.Second)).Round(10 * time.Millisecond))
}

// describeMessages gives the message of each policy that has been over its limit.
func describeMessages(t *cli.Table, budgets []live.Budget) {
	shown := sets.New[string]()
	for i := range budgets {
		if b := &budgets[i]; b.Message != "" && (b.Over > 0 || b.WaitSeconds != 0) && !shown.Has(b.Policy) {
			if shown.Len() == 0 {
				t.Line()
			}
			shown.Insert(b.Policy)
			t.Line(b.Policy+":", b.Message)
		}
	}
}
