// Package validate is the command that checks policy files with no cluster.
// The package policyfile finds what the API server would refuse. This one adds what the
// Ready condition would say.
package validate

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/admission/decisionflags"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/policyfile"
	"sluice.dev/sluice/internal/exemption"
)

type options struct {
	files     []string
	namespace string
	output    cli.Output
	decision  decisionflags.Flags
}

// Command returns "sluice validate".
func Command() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   "validate -f PATH",
		Short: "Check policy files with no cluster",
		Long: "Check policies, grants and the storage guard as the API server and the Ready condition would, and name the file\n" +
			"and the line of each problem. The exit status is 1 if one is invalid, or if a policy has a rule that never matches.\n" +
			"To check a rule on a custom resource, add the resource's CRD with another -f.",
		Example: "  sluice validate -f policies/\n  helm template charts/sluice-policies | sluice validate -f -",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("give each file its own -f, or name their directory: %s has none", args[0])
			}
			return nil
		},
		RunE: o.run,
	}
	flags := command.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "policies, grants and CRDs: a file, a directory or -")
	flags.StringVarP(&o.namespace, "namespace", "n", metav1.NamespaceDefault, "the namespace of a RateLimitPolicy that names none")
	o.output.AddFlag(command)
	o.decision.AddFlags(flags)
	cobra.CheckErr(command.MarkFlagRequired("filename"))
	return command
}

func (o *options) run(command *cobra.Command, _ []string) error {
	set, problems, err := policyfile.Read(policyfile.OptionsOf(command, o.files, o.namespace))
	if err != nil {
		return err
	}
	if len(problems)+len(set.Policies)+len(set.Grants) == 0 && set.Guard == nil {
		return fmt.Errorf("found no policy and no grant in %s", strings.Join(o.files, ", "))
	}
	r, err := check(set, problems, exemption.NewTable(o.decision.Protection(), set.APIGroups), time.Now())
	if err != nil {
		return err
	}
	if err := o.output.Print(command.OutOrStdout(), r); err != nil {
		return err
	}
	if r.Errors > 0 {
		return fmt.Errorf("the files have %s", count(r.Errors, "error", "errors"))
	}
	return nil
}
