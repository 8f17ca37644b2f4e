// Package simulate is the command that replays audit logs through policies.
// It has only the flags. The package replay does the work.
package simulate

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/admission/decisionflags"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/replay"
)

type options struct {
	files         []string
	namespace     string
	top           int
	failIfRefused bool
	output        cli.Output
	decision      decisionflags.Flags
}

// Command returns "sluice simulate".
func Command() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   "simulate -f POLICIES [AUDIT_LOG...]",
		Short: "Replay audit logs through policies, to find a safe limit",
		Long: "Replay the API server's audit logs through policies, on the logs' own clock and with no cluster.\n" +
			"For each budget it reports the requests, how many would be refused, and the peak in any one\n" +
			"period. It also reads the exports of EKS, AKS and GKE, and OTLP. With no log, or with -, it reads\n" +
			"standard input.",
		Example: "  sluice simulate -f policies.yaml audit.log audit-*.log.gz",
		RunE:    o.run,
	}
	flags := command.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "policies, and Namespaces for their labels: a file, a directory or -")
	flags.StringVarP(&o.namespace, "namespace", "n", metav1.NamespaceDefault, "the namespace of a RateLimitPolicy that names none")
	flags.IntVar(&o.top, "top", 10, "budgets of each policy to show in the table, or 0 for all; -o always has all")
	flags.BoolVar(&o.failIfRefused, "fail-if-refused", false, "exit with status 1 if any write would be refused in mode Enforce")
	o.output.AddFlag(command)
	o.decision.AddFlags(flags)
	cobra.CheckErr(command.MarkFlagRequired("filename"))
	return command
}

func (o *options) run(command *cobra.Command, logs []string) error {
	if o.top < 0 {
		return errors.New("--top is negative")
	}
	_, report, err := replay.Run(command, replay.Options{Policies: o.files, Logs: logs, Namespace: o.namespace, Decision: &o.decision})
	if err != nil {
		return err
	}
	report.Top = o.top
	if err := o.output.Print(command.OutOrStdout(), report); err != nil || !o.failIfRefused {
		return err
	}
	var refusing []string
	for _, p := range report.Policies {
		if p.Refused > 0 {
			refusing = append(refusing, fmt.Sprintf("%d by %s", p.Refused, p.Policy))
		}
	}
	if len(refusing) > 0 {
		return errors.New("writes would be refused: " + strings.Join(refusing, ", "))
	}
	return nil
}
