// Package report is the command that writes the history as one HTML page. The history comes from a
// cluster or from audit logs. The page has no script, and its charts are SVG with no name in them.
package report

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/admission/decisionflags"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/ask"
	"sluice.dev/sluice/internal/cli/replay"
	"sluice.dev/sluice/internal/history"
)

type options struct {
	cluster  *cli.Cluster
	file     string
	policies []string
	since    time.Duration
	decision decisionflags.Flags
}

// A source is what a page is made from.
type source struct {
	history history.History
	notes   []string
	now     time.Time

	// policies names those that a log was replayed through. It is empty for a cluster.
	policies string
	// guard is nil for a log, and for a cluster that has none.
	guard *cli.StoredGuard
	// isLive is set if Sluice has answered.
	isLive bool
}

func (s *source) isLog() bool { return s.policies != "" }

// Command returns "sluice report".
func Command() *cobra.Command {
	o := &options{cluster: cli.NewCluster()}
	command := &cobra.Command{
		Use:   "report [AUDIT_LOG...] --file report.html",
		Short: "Write a page with charts of etcd, the writers and the refusals",
		Long: "Write one HTML file, which loads nothing from anywhere, about the last 14 days of the cluster.\n" +
			"Given audit logs, it needs no cluster, and shows what the starting policies, or those of -f, would have refused.",
		Example: "  sluice report --file report.html\n  sluice report --since 3h --file incident.html\n  sluice report audit.log --file report.html",
		RunE:    o.run,
	}
	o.cluster.AddFlags(command)
	flags := command.Flags()
	cobra.CheckErr(flags.MarkHidden("all-namespaces"))
	flags.Lookup("namespace").Usage = "with -f, the namespace of a RateLimitPolicy that names none"
	flags.StringVar(&o.file, "file", "report.html", "the file to write, or - for standard output")
	flags.StringArrayVarP(&o.policies, "filename", "f", nil, "replay the audit logs through the policies in a file, a directory or -")
	flags.DurationVar(&o.since, "since", history.Retention, "how far back to go in the cluster's history; a shorter time has finer charts")
	o.decision.AddFlags(flags)
	return command
}

func (o *options) run(command *cobra.Command, logs []string) (err error) {
	var from *source
	switch isLog := len(logs)+len(o.policies) > 0; {
	case o.since <= 0:
		return errors.New("--since must be above zero, as in --since 3h")
	case isLog && command.Flags().Changed("since"):
		return errors.New("--since is for the history of a cluster: give only the logs that the report should cover")
	case !isLog && *o.cluster.Namespace != "":
		return errors.New("a report is about the whole cluster, so leave out -n; for one namespace, run sluice status -n or sluice top --usage --by")
	case o.wouldOverwrite(slices.Concat(logs, o.policies)):
		return fmt.Errorf("--file %s is also an input, and would be overwritten", o.file)
	case isLog:
		from, err = o.readLogs(command, logs)
	default:
		from, err = o.readCluster(command.Context())
	}
	if err != nil {
		return err
	}

	var page bytes.Buffer
	if err := render(&page, from); err != nil {
		return err
	}
	if o.file == "-" {
		_, err := page.WriteTo(command.OutOrStdout())
		return err
	}
	if err := os.WriteFile(o.file, page.Bytes(), 0o644); err != nil {
		return err
	}
	command.PrintErrln("Wrote", o.file+". Open it in a browser.")
	return nil
}

func (o *options) wouldOverwrite(inputs []string) bool {
	output, err := os.Stat(o.file)
	return err == nil && slices.ContainsFunc(inputs, func(path string) bool {
		input, err := os.Stat(path)
		return err == nil && os.SameFile(input, output)
	})
}

func (o *options) readLogs(command *cobra.Command, logs []string) (*source, error) {
	_, replayed, err := replay.Run(command, replay.Options{
		Policies: o.policies, Logs: logs, Namespace: cmp.Or(*o.cluster.Namespace, metav1.NamespaceDefault), Decision: &o.decision, Record: true,
	})
	if err != nil {
		return nil, err
	}
	from := &source{history: replayed.History, notes: replayed.Notes, now: time.Now(), policies: "the starting policies"}
	if len(o.policies) > 0 {
		from.policies = "your policies"
	}
	return from, nil
}

func (o *options) readCluster(ctx context.Context) (*source, error) {
	reader, err := o.cluster.Connect()
	if err != nil {
		return nil, fmt.Errorf("%w; for a report with no cluster, name an audit log", err)
	}
	whole, err := ask.History(ctx, o.cluster)
	if err != nil {
		return nil, err
	}
	from := &source{history: whole.Since(time.Now().Add(-o.since)), notes: whole.Notes, isLive: whole.IsLive, now: time.Now()}
	from.guard, err = cli.ReadGuard(ctx, reader)
	return from, err
}
