package act

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
)

type grantOptions struct {
	limit, burst int32
	span         time.Duration
	reason       string
	all          bool
}

const policyUsage = "POLICY is cslp/NAME, or slp/NAME with -n. With a cluster policy, -n narrows the command to that namespace."

// GrantCommand returns "sluice grant".
func GrantCommand() *cobra.Command {
	var o grantOptions
	command := &cobra.Command{
		Use:     "grant POLICY [--user NAME | --group NAME | --serviceaccount NAMESPACE:NAME] --limit N --for DURATION",
		Short:   "Raise a policy's limit for some writers for a while",
		Long:    "Make a RateLimitGrant, and wait until it is in force. Its writers start with full budgets.\n" + policyUsage,
		Example: "  sluice grant cslp/tenant-bytes -n team-a --limit 500 --for 4h --reason 'Moving the catalogue'",
		Args:    cobra.ExactArgs(1),
	}
	addAction(command, o.grant)
	flags := command.Flags()
	flags.Int32Var(&o.limit, "limit", 0, "the new limit, in the policy's unit and period")
	flags.Int32Var(&o.burst, "burst", 0, "the new burst (default: the new limit, or the policy's burst if that is more)")
	flags.DurationVar(&o.span, "for", 0, "how long the grant lasts, such as 4h")
	flags.StringVar(&o.reason, "reason", "", "up to 200 characters for other people")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("limit"), command.MarkFlagRequired("for")))
	return command
}

// ResetCommand returns "sluice reset".
func ResetCommand() *cobra.Command {
	var o grantOptions
	command := &cobra.Command{
		Use:     "reset POLICY [--user NAME | --group NAME | --serviceaccount NAMESPACE:NAME | --all]",
		Short:   "Refill a policy's budgets, and end their lockouts",
		Long:    "Make a RateLimitGrant that refills budgets once, and wait until it has done so.\n" + policyUsage,
		Example: "  sluice reset cslp/mass-deletion -n team-a",
		Args:    cobra.ExactArgs(1),
	}
	addAction(command, o.reset)
	command.Flags().BoolVar(&o.all, "all", false, "reset the budgets of every writer")
	command.Flags().StringVar(&o.reason, "reason", "", "up to 200 characters for other people")
	command.MarkFlagsMutuallyExclusive("all", "user", "group", "serviceaccount")
	return command
}

func (o *grantOptions) grant(a *action, args []string) error {
	grant, whom, err := o.newGrant(a, args[0])
	switch {
	case err != nil:
		return err
	case o.limit < 1 || o.burst < 0:
		return errors.New("--limit and --burst must be at least 1; to stop a writer, use sluice freeze")
	case whom == "" && grant.Spec.Policy.Namespace == "":
		return errors.New("say whom the grant is for, with -n, --user, --group or --serviceaccount; to raise the limit for all, edit the policy")
	case whom == "":
		grant.Spec.Namespaces, whom = []string{grant.Spec.Policy.Namespace}, "every writer"
	}
	if grant.Spec.ExpiresAt, err = endOf(o.span); err != nil {
		return err
	}
	if grant.Spec.Limit = &o.limit; o.burst > 0 {
		grant.Spec.Burst = &o.burst
	}

	p, err := createGrant(a, grant)
	if err != nil {
		return err
	}
	return a.report(grant,
		fmt.Sprintf("Under %s, the limit for %s is %s per %s %s.", p, whom, p.Amount(compile(grant).LimitOn(p).Requests), p.Spec.Period, until(grant.Spec.ExpiresAt, o.span)),
		"Other policies still apply. To undo this, run: kubectl delete slg/"+grant.Name)
}

func (o *grantOptions) reset(a *action, args []string) error {
	grant, whom, err := o.newGrant(a, args[0])
	if err != nil {
		return err
	}
	if whom == "" && !o.all {
		return errors.New("say whose budgets to reset, with --user, --group, --serviceaccount or --all; for a cluster policy, -n will do too")
	}
	grant.Spec.Reset = true

	p, err := createGrant(a, grant)
	if err != nil {
		return err
	}
	return a.report(grant,
		fmt.Sprintf("Under %s, the budgets of %s are refilled and open.", p, cmp.Or(whom, "every writer")),
		"A budget that a member of a group or another writer has shut opens when one of these writers next uses it. To see what is still shut, run: sluice top -A",
		"The usual limit applies from now on. A reset happens once and cannot be undone. To stop a writer, use sluice freeze.")
}

// newGrant returns a grant with its policy and its writers filled in. It also returns
// the writers in words, which are empty if the command line names none.
func (o *grantOptions) newGrant(a *action, reference string) (grant *v1alpha1.RateLimitGrant, whom string, err error) {
	kind, name, _ := strings.Cut(reference, "/")
	kind = strings.TrimSuffix(strings.ToLower(kind), "."+v1alpha1.GroupName)
	isNamespaced := slices.Contains([]string{"slp", "ratelimitpolicy", "ratelimitpolicies"}, kind)
	if name == "" || !isNamespaced && !slices.Contains([]string{"cslp", "clusterratelimitpolicy", "clusterratelimitpolicies"}, kind) {
		return nil, "", fmt.Errorf("the policy is %q: write cslp/NAME, or slp/NAME with -n", reference)
	}
	subject, err := a.subject()
	if err != nil {
		return nil, "", err
	}
	grant = &v1alpha1.RateLimitGrant{
		ObjectMeta: metav1.ObjectMeta{GenerateName: strings.TrimRight(name[:min(len(name), 50)], ".-") + "-"},
		Spec:       v1alpha1.GrantSpec{Policy: v1alpha1.PolicyReference{Name: name}, Reason: o.reason},
	}

	var phrases []string
	if subject != nil {
		grant.Spec.Subjects, phrases = []v1alpha1.Subject{*subject}, append(phrases, describe(subject))
	}
	if namespace := *a.cluster.Namespace; isNamespaced {
		grant.Spec.Policy.Namespace, _, err = a.cluster.CurrentNamespace()
	} else if namespace != "" {
		grant.Spec.Namespaces, phrases = []string{namespace}, append(phrases, "namespace "+display.Name(namespace))
	}
	return grant, strings.Join(phrases, " in "), err
}

// createGrant checks a grant against its policy, creates it, and waits until it is in force.
func createGrant(a *action, grant *v1alpha1.RateLimitGrant) (*policy.Policy, error) {
	p, err := a.cluster.Policy(a.ctx(), client.ObjectKey{Namespace: grant.Spec.Policy.Namespace, Name: grant.Spec.Policy.Name})
	if err != nil {
		return nil, err
	}
	if limit := grant.Spec.Limit; limit != nil {
		if grant.Spec.Burst == nil && ptr.Deref(p.Spec.Burst, 0) > *limit {
			grant.Spec.Burst = p.Spec.Burst
		}
		if *limit < p.Spec.Limit {
			cli.Warn(a.command, fmt.Sprintf("the limit of %d is lower than the policy's own, which is %d", *limit, p.Spec.Limit))
		}
	}
	if err := cmp.Or(p.Err, compile(grant).Check(p)); err != nil {
		return nil, fmt.Errorf("the grant would have no effect on %s: %w", p, err)
	}
	if err := a.connect(); err != nil {
		return nil, err
	}
	if err := a.write(func() error { return a.client.Create(a.ctx(), grant) }); err != nil {
		return nil, err
	}
	if err := a.awaitReady(grant, &grant.Status.Conditions); err != nil {
		return nil, fmt.Errorf("the grant is stored, but %w; to remove it, run: kubectl delete slg/%s", err, grant.Name)
	}
	grant.TypeMeta = metav1.TypeMeta{APIVersion: apiVersion, Kind: "RateLimitGrant"}
	return p, nil
}

func compile(grant *v1alpha1.RateLimitGrant) *policy.Grant {
	spec, _ := json.Marshal(&grant.Spec) // a spec always encodes
	return policy.CompileGrant(&grant.ObjectMeta, spec, &grant.Status)
}
