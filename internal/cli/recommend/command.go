// Package recommend is the command that sets the limits of policies from the peaks that were seen.
// It makes an observation from a running Sluice or from audit logs, turns that into advice
// for each policy, and prints the policies again. It changes nothing in the cluster.
package recommend

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/admission/decisionflags"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/display"
)

// Peaks of less than minObservation get a warning, because they may miss nightly work.
const minObservation = 24 * time.Hour

type options struct {
	cluster    *cli.Cluster
	files      []string
	headroom   float64
	raiseOnly  bool
	helmValues bool
	decision   decisionflags.Flags
}

// Command returns "sluice recommend".
func Command() *cobra.Command {
	o := &options{cluster: cli.NewCluster()}
	command := &cobra.Command{
		Use:   "recommend [AUDIT_LOG...]",
		Short: "Print policies with limits that fit the writes that were seen",
		Long: "Print the policies again, ready to apply, with room for the writes that were seen times the headroom.\n" +
			"A burst gets a larger burst, and only a steady need gets a higher rate. A writer that needs more than the\n" +
			"rest gets an override. A loop or a flood is named, and gets no room. The policies and the writes come from\n" +
			"the cluster and its history, or with -f from policy files and audit logs.",
		Example: "  sluice recommend > policies.yaml\n  sluice recommend --helm-values > limits.yaml\n  sluice recommend -f policies.yaml audit.log",
		RunE:    o.run,
	}
	o.cluster.AddFlags(command)
	flags := command.Flags()
	flags.Lookup("namespace").Usage = "recommend only for the policies in this namespace; with -f, the namespace of a RateLimitPolicy that names none"
	flags.Lookup("all-namespaces").Usage = "recommend for the cluster policies and those of every namespace, which is the default"
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "read policies from a file, a directory or -, and take the peaks from audit logs")
	flags.Float64Var(&o.headroom, "headroom", 2, "how many times the need that was seen each limit is")
	flags.BoolVar(&o.raiseOnly, "raise-only", false, "lower no limit")
	flags.BoolVar(&o.helmValues, "helm-values", false, "print only the values for the chart sluice-policies")
	o.decision.AddFlags(flags)
	return command
}

func (o *options) run(command *cobra.Command, logs []string) error {
	if !(o.headroom >= 1 && o.headroom <= 1000) { // this form also refuses NaN
		return fmt.Errorf("--headroom is %v: want a factor from 1 to 1000, such as 1.5", o.headroom)
	}
	var seen *observation
	var err error
	switch {
	case len(o.files) > 0:
		seen, err = o.observeLogs(command, logs)
	case len(logs) > 0:
		err = errors.New("to read audit logs, give the policies with -f; kubectl get cslp,slp -A -o yaml prints those of a cluster")
	default:
		seen, err = o.observeCluster(command)
	}
	if err != nil {
		return err
	}

	if seen.span < minObservation {
		seen.caveats = append(seen.caveats, fmt.Sprintf("The peaks cover only %s, which is too little: nightly jobs and releases may be missing, so no limit is lowered. "+
			"Watch for a day at least, and better for a week.", display.Duration(seen.span)))
	}
	seen.shareRunaways(o.headroom)
	advice := make([]*advice, len(seen.policies))
	for i, p := range seen.policies {
		advice[i] = advise(p, o.headroom, o.raiseOnly)
		if p.span < minObservation && seen.span >= minObservation && p.Spec.Limit > 0 {
			seen.caveats = append(seen.caveats, fmt.Sprintf("%s: it has counted as it does now for only %s, which is too little.", p, display.Duration(p.span)))
		}
		for _, warning := range advice[i].warnings {
			seen.caveats = append(seen.caveats, p.String()+": "+warning)
		}
	}
	if o.helmValues {
		err = printValues(command.OutOrStdout(), seen, advice, o.headroom)
	} else {
		err = printPolicies(command.OutOrStdout(), seen, advice, o.headroom)
	}
	for _, caveat := range seen.caveats {
		cli.Warn(command, caveat)
	}
	return err
}
