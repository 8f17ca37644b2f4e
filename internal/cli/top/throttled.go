package top

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/ask"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
)

type throttled struct {
	Items    []item          `json:"items"`
	Lockouts []policyLockout `json:"lockouts,omitempty"`
	// Live has what the status does not show: budgets that hold writes, and those of
	// cluster policies that the user may not read.
	Live []live.Budget `json:"live,omitempty"`
	// StorageGuard says in a sentence how full etcd is, if the cluster has a guard.
	StorageGuard string `json:"storageGuard,omitempty"`

	guardUnread bool
	// emptyMessage is printed in place of a table that has no rows.
	emptyMessage string
}

type item struct {
	Policy string        `json:"policy"`
	Mode   v1alpha1.Mode `json:"mode"`
	v1alpha1.ThrottledKey
}

type policyLockout struct {
	Policy string `json:"policy"`
	v1alpha1.Lockout
}

func collectThrottled(command *cobra.Command, cluster *cli.Cluster) (*throttled, error) {
	namespace, explicit, err := cluster.CurrentNamespace()
	if err != nil {
		return nil, err
	}
	reader, err := cluster.Connect()
	if err != nil {
		return nil, err
	}
	var whyUnread string // This is empty unless the cluster policies could not be read.
	policies, err := cluster.Policies(command.Context(), reader, namespace, func(message string) { whyUnread = message })
	if err != nil {
		return nil, err
	}

	r := &throttled{Items: []item{}, emptyMessage: "Nobody has been throttled."}
	if !cluster.AllNamespaces {
		r.emptyMessage = "Nobody has been throttled in namespace " + display.Name(namespace) + ". Add -A for every namespace."
	}
	switch guard, err := cli.ReadGuard(command.Context(), reader); {
	case apierrors.IsForbidden(err):
		r.guardUnread = true
	case err != nil:
		return nil, err
	case guard != nil:
		policies, r.StorageGuard = append(policies, guard.Stored), guard.Describe()
	}
	if len(policies) == 0 && whyUnread == "" {
		r.emptyMessage = "No policy applies here, so nobody is being throttled."
	}
	r.addStatus(policies, func(in string) bool { return cluster.AllNamespaces || !explicit || in == "" || in == namespace })

	holds := func(p cli.Stored) bool { return p.Spec.Algorithm == v1alpha1.LeakyBucket && p.Enforces() }
	if whyUnread == "" && !slices.ContainsFunc(policies, holds) {
		return r, nil
	}
	if cluster.AllNamespaces {
		namespace = ""
	}
	answer, err := ask.Within(command.Context(), cluster, namespace, live.Question{Throttled: true})
	if err != nil {
		cli.Warn(command, cmp.Or(whyUnread, "writes that are held are left out")+"; "+err.Error())
		r.emptyMessage = "The policies that you can read show nobody who has been refused."
		return r, nil //nolint:nilerr // the statuses are still worth showing
	}
	r.Live = slices.DeleteFunc(answer.Budgets, func(b live.Budget) bool {
		isRead := slices.ContainsFunc(policies, func(p cli.Stored) bool { return p.Key() == b.Policy })
		return b.HeldSeconds == 0 && isRead || b.Spans && b.User == "" && b.WaitSeconds == 0
	})
	if whyUnread != "" {
		r.emptyMessage = "No writer of namespace " + display.Name(namespace) + " has been over a limit of its own. A budget that several tenants share shows only while it is spent."
	}
	sortBudgets(r.Live)
	return r, nil
}

func (r *throttled) addStatus(policies []cli.Stored, shows func(namespace string) bool) {
	for _, p := range policies {
		for _, lockout := range p.Status.Lockouts {
			if shows(lockout.Namespace) {
				lockout.Predicted = lockout.Predicted || p.Spec.Mode != v1alpha1.ModeEnforce
				r.Lockouts = append(r.Lockouts, policyLockout{p.Key(), lockout})
			}
		}
		mode := p.Mode
		if p.Status.StorageBrake == v1alpha1.BrakeStandby {
			mode = v1alpha1.Mode(v1alpha1.BrakeStandby)
		}
		for _, key := range p.Status.TopThrottled {
			if shows(key.Namespace) {
				r.Items = append(r.Items, item{p.Key(), mode, key})
			}
		}
	}
	slices.SortStableFunc(r.Items, func(a, b item) int { return cmp.Compare(b.Count, a.Count) })
}

func (r *throttled) Describe(t *cli.Table) {
	var sections []func(*cli.Table)
	if len(r.Items) > 0 {
		sections = append(sections, r.describeItems)
	}
	if len(r.Lockouts) > 0 {
		sections = append(sections, r.describeLockouts)
	}
	if len(r.Live) > 0 {
		sections = append(sections, r.describeLive)
	}
	for i, describe := range sections {
		if i > 0 {
			t.Line()
		}
		describe(t)
	}
}

// guardNote is empty if the cluster is known to have no storage guard.
func (r *throttled) guardNote() string {
	if r.guardUnread {
		return "You may not read the storage guard, so its refusals are left out. The namespace's Events have them."
	}
	return r.StorageGuard
}

func (r *throttled) describeItems(t *cli.Table) {
	// These columns are there only if a row has something in them.
	hasValues := slices.ContainsFunc(r.Items, func(i item) bool { return i.Values != "" })
	hasOverrides := slices.ContainsFunc(r.Items, func(i item) bool { return i.Override != "" })
	row := func(values, override string, cells ...string) {
		if hasValues {
			cells = append(cells, values)
		}
		if hasOverrides {
			cells = append(cells, override)
		}
		t.Row(cells...)
	}
	row("VALUES", "OVERRIDE", "THROTTLED", "REFUSED", "LAST", "POLICY", "MODE", "USER", "NAMESPACE", "RESOURCE", "NAME")
	for _, i := range r.Items {
		row(display.Name(i.Values), display.Name(i.Override), strconv.FormatInt(i.Count, 10), strconv.FormatInt(i.Refused, 10), age(i.LastTime), i.Policy, string(i.Mode),
			display.Name(i.User), display.Name(i.Namespace), display.Name(i.Resource), display.Name(i.Name))
	}
}

func (r *throttled) describeLockouts(t *cli.Table) {
	t.Row("SHUT AGO", "POLICY", "ENFORCED", "BUDGET")
	for _, l := range r.Lockouts {
		t.Row(age(l.Since), l.Policy, strconv.FormatBool(!l.Predicted), display.Lines(l.Budget+policy.DescribeOverride(l.Override)))
	}
}

func (r *throttled) describeLive(t *cli.Table) {
	t.Row("POLICY", "MODE", "LIMIT", "OVER", "HELD", "WAIT", "BUDGET", "CHIEF WRITERS")
	for i := range r.Live {
		b := &r.Live[i]
		over, held := strconv.Itoa(b.Over), ""
		if b.Spans {
			over = ""
		}
		if b.HeldSeconds > 0 {
			held = heldFor(b.HeldSeconds)
		}
		t.Row(b.Policy, string(b.Mode), limitOf(b), over, held, b.Wait(), nameOf(b), writersOf(b))
	}
	describeMessages(t, r.Live)
}

func age(t metav1.Time) string { return duration.HumanDuration(max(0, time.Since(t.Time))) }
