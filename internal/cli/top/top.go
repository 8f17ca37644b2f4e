// Package top is the command that shows who is being throttled, and who uses how much.
// It reads the first from the statuses of the policies, and asks the running Sluice for the rest.
package top

import (
	"bytes"
	"errors"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli"
)

const watchInterval = 2 * time.Second

type options struct {
	cluster      *cli.Cluster
	output       cli.Output
	usage, watch bool
	by           []string
	limit        int
}

// Command returns "sluice top".
func Command() *cobra.Command {
	o := &options{cluster: cli.NewCluster()}
	command := &cobra.Command{
		Use:   "top",
		Short: "Show who is being throttled, or who uses how much",
		Long: "Show the budgets that have been over their limit, with the worst first. Each policy's status keeps its ten worst.\n" +
			"With --usage, ask Sluice for the budgets in use: the rate of each, its peak, and what it has left.\n" +
			"With --usage and --by, show the writes and the bytes of the last hour instead, the largest first.",
		Example: "  sluice top -A\n  sluice top --usage -A --by writer,namespace,resource\n  sluice top --usage -n team-a --watch",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return o.run(command) },
	}
	o.cluster.AddFlags(command)
	o.output.AddFlag(command)
	command.Flags().BoolVar(&o.usage, "usage", false, "list the budgets in use, also those under their limit")
	command.Flags().StringSliceVar(&o.by, "by", nil, "with --usage, sum up the last hour by any of writer, namespace, resource and policy")
	command.Flags().IntVar(&o.limit, "limit", 20, "with --usage, the most rows to show, or 0 for all; without this flag, -o has all")
	command.Flags().BoolVarP(&o.watch, "watch", "w", false, "print the list again every two seconds, until interrupted")
	return command
}

func (o *options) run(command *cobra.Command) error {
	switch {
	case o.limit < 0:
		return errors.New("--limit is negative")
	case !o.usage && (len(o.by) > 0 || command.Flags().Changed("limit")):
		return errors.New("--by and --limit need --usage")
	case o.limit == 0 || o.output != "" && !command.Flags().Changed("limit"):
		o.limit = math.MaxInt
	}
	if err := o.print(command, command.OutOrStdout()); err != nil || !o.watch {
		return err
	}
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-command.Context().Done():
			return nil
		case <-ticker.C:
		}
		// The screen is cleared only once the next list is whole.
		next := bytes.NewBufferString(o.separator(command.OutOrStdout()))
		if err := o.print(command, next); err != nil {
			cli.Warn(command, err.Error()) // Sluice may only be restarting
		} else if _, err := next.WriteTo(command.OutOrStdout()); err != nil {
			return err
		}
	}
}

func (o *options) separator(out io.Writer) string {
	switch {
	case o.output == "yaml":
		return "---\n"
	case o.output == "" && cli.TerminalWidth(out) > 0:
		return "\x1b[H\x1b[2J"
	}
	return "\n"
}

func (o *options) print(command *cobra.Command, out io.Writer) error {
	if o.usage {
		found, err := o.collectUsage(command)
		if err != nil {
			return err
		}
		return o.output.Print(out, found)
	}
	found, err := collectThrottled(command, o.cluster)
	if err != nil {
		return err
	}
	if note := found.guardNote(); note != "" && o.output == "" {
		defer command.PrintErrln(note)
	}
	if len(found.Items)+len(found.Lockouts)+len(found.Live) == 0 && o.output == "" {
		command.PrintErrln(found.emptyMessage)
		return nil
	}
	return o.output.Print(out, found)
}
