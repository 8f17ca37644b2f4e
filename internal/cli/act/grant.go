package act

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
)

type grantOptions struct {
	limit, burst int32
	span         time.Duration
	reason       string
	all          bool
}

const policyUsage = "POLICY is cslp/NAME, or slp/NAME with -n. Without it, the command is for every cluster policy, but for no freeze\n" +
	"and not for the storage guard. With cluster policies, each -n names a namespace that the command is for."

// GrantCommand returns "sluice grant".
func GrantCommand() *cobra.Command {
	var o grantOptions
	command := &cobra.Command{
		Use:   "grant [POLICY] [--user NAME | --group NAME | --serviceaccount NAMESPACE:NAME] [--limit N] --for DURATION",
		Short: "Lift or raise some writers' limits for a while, and end their lockouts",
		Long:  "Make a RateLimitGrant, and wait until it is in force.\n" + policyUsage,
		Example: "  sluice grant --user alice --for 1h --reason 'Retiring the old teams'\n" +
			"  sluice grant cslp/tenant-bytes -n team-a --limit 500 --for 4h --reason 'Moving the catalogue'",
		Args: cobra.MaximumNArgs(1),
	}
	addAction(command, o.grant)
	flags := command.Flags()
	flags.Int32Var(&o.limit, "limit", 0, "the new limit, in the policy's unit and period (default: no limit)")
	flags.Int32Var(&o.burst, "burst", 0, "the new burst (default: the new limit, or the policy's burst if that is more)")
	flags.DurationVar(&o.span, "for", 0, "how long the grant lasts, such as 4h")
	flags.StringVar(&o.reason, "reason", "", "up to 200 characters for other people")
	cobra.CheckErr(command.MarkFlagRequired("for"))
	return command
}

// ResetCommand returns "sluice reset".
func ResetCommand() *cobra.Command {
	var o grantOptions
	command := &cobra.Command{
		Use:     "reset [POLICY] [--user NAME | --group NAME | --serviceaccount NAMESPACE:NAME | --all]",
		Short:   "Refill budgets, and end their lockouts",
		Long:    "Make a RateLimitGrant that refills budgets once, and wait until it has done so.\n" + policyUsage,
		Example: "  sluice reset --serviceaccount ci:runner\n  sluice reset cslp/mass-deletion -n team-a",
		Args:    cobra.MaximumNArgs(1),
	}
	addAction(command, o.reset)
	command.Flags().BoolVar(&o.all, "all", false, "reset the budgets of every writer")
	command.Flags().StringVar(&o.reason, "reason", "", "up to 200 characters for other people")
	command.MarkFlagsMutuallyExclusive("all", "user", "group", "serviceaccount")
	return command
}

func (o *grantOptions) grant(a *action, args []string) error {
	grant, whom, err := o.newGrant(a, args)
	hasLimit := a.command.Flags().Changed("limit")
	switch {
	case err != nil:
		return err
	case hasLimit && o.limit < 1 || o.burst < 0:
		return errors.New("--limit and --burst must be at least 1; to stop a writer, use sluice freeze")
	case o.burst > 0 && !hasLimit:
		return errors.New("--burst needs --limit")
	case whom == "" && grant.Spec.Policy.Namespace == "":
		return errors.New("say whom the grant is for, with -n, --user, --group or --serviceaccount; to raise a limit for all, edit the policy")
	case whom == "":
		grant.Spec.Namespaces, whom = []string{grant.Spec.Policy.Namespace}, "every writer"
	}
	if grant.Spec.ExpiresAt, err = endOf(o.span); err != nil {
		return err
	}
	if hasLimit {
		grant.Spec.Limit = &o.limit
	}
	if o.burst > 0 {
		grant.Spec.Burst = &o.burst
	}

	made, err := createGrant(a, grant)
	if err != nil {
		return err
	}
	effect, others := "there is no limit for "+whom, "Other policies still apply."
	if p := made.policy; hasLimit && p != nil {
		effect = fmt.Sprintf("the limit for %s is %s per %s", whom, p.Amount(max(p.Limit().Requests, compile(grant).LimitOn(p).Requests)), p.Spec.Period)
	} else if hasLimit {
		effect = fmt.Sprintf("the limit for %s is at least %d in each policy's unit and period", whom, o.limit)
	}
	if made.policy == nil {
		others = "Freezes, other limits of 0, namespaced policies and the storage guard still apply."
	}
	return a.report(grant, fmt.Sprintf("Under %s, %s %s.%s", made.under(), effect, until(grant.Spec.ExpiresAt, o.span), made.lockouts),
		others+" To undo this, run: kubectl delete slg/"+grant.Name)
}

func (o *grantOptions) reset(a *action, args []string) error {
	grant, whom, err := o.newGrant(a, args)
	if err != nil {
		return err
	}
	if whom == "" && !o.all {
		return errors.New("say whose budgets to reset, with --user, --group, --serviceaccount or --all; for cluster policies, -n will do too")
	}
	grant.Spec.Reset = true

	made, err := createGrant(a, grant)
	if err != nil {
		return err
	}
	return a.report(grant,
		fmt.Sprintf("Under %s, the budgets of %s are refilled and open.%s", made.under(), cmp.Or(whom, "every writer"), made.lockouts),
		"A budget that another writer has shut opens when one of these writers next uses it. To see what is still shut, run: kubectl get sll",
		"The usual limit applies from now on. A reset happens once and cannot be undone. To stop a writer, use sluice freeze.")
}

// newGrant returns a grant with its policy and its writers filled in. It also returns
// the writers in words, which are empty if the command line names none.
func (o *grantOptions) newGrant(a *action, args []string) (grant *v1alpha1.RateLimitGrant, whom string, err error) {
	grant = &v1alpha1.RateLimitGrant{ObjectMeta: metav1.ObjectMeta{GenerateName: "grant-"}, Spec: v1alpha1.GrantSpec{Reason: o.reason}}
	if len(args) > 0 {
		if grant.Spec.Policy, err = a.policyReference(args[0]); err != nil {
			return nil, "", err
		}
		name := grant.Spec.Policy.Name
		grant.GenerateName = strings.TrimRight(name[:min(len(name), 50)], ".-") + "-"
	}
	subject, err := a.subject()
	if err != nil {
		return nil, "", err
	}

	var phrases []string
	if subject != nil {
		grant.Spec.Subjects, phrases = []v1alpha1.Subject{*subject}, append(phrases, describe(subject))
	}
	if namespaces := slices.Compact(slices.Sorted(slices.Values(a.namespaces))); grant.Spec.Policy.Namespace == "" && len(namespaces) > 0 {
		noun := "namespaces "
		if len(namespaces) == 1 {
			noun = "namespace "
		}
		grant.Spec.Namespaces, phrases = namespaces, append(phrases, noun+display.Name(strings.Join(namespaces, ", ")))
	}
	return grant, strings.Join(phrases, " in "), nil
}

func (a *action) policyReference(text string) (reference v1alpha1.PolicyReference, err error) {
	kind, name, _ := strings.Cut(text, "/")
	kind = strings.TrimSuffix(strings.ToLower(kind), "."+v1alpha1.GroupName)
	isNamespaced := slices.Contains([]string{"slp", "ratelimitpolicy", "ratelimitpolicies"}, kind)
	switch reference.Name = name; {
	case name == "" || !isNamespaced && !slices.Contains([]string{"cslp", "clusterratelimitpolicy", "clusterratelimitpolicies"}, kind):
		err = fmt.Errorf("the policy is %q: write cslp/NAME, or slp/NAME with -n", text)
	case !isNamespaced:
	case len(a.namespaces) > 1:
		err = errors.New("a RateLimitPolicy is in one namespace, so give -n only once")
	case len(a.namespaces) == 1:
		reference.Namespace = a.namespaces[0]
	default:
		reference.Namespace, _, err = a.cluster.CurrentNamespace()
	}
	return reference, err
}
