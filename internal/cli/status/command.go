// Package status is the first command of an incident. It collects what is stored and what the
// running Sluice says, turns that into sections, and prints the worst first on one screen.
package status

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/display"
)

// Command returns "sluice status".
func Command() *cobra.Command {
	cluster := cli.NewCluster()
	var output cli.Output
	command := &cobra.Command{
		Use:   "status",
		Short: "Show on one screen what is wrong, and what to run next",
		Long: "Show whether Sluice is enforcing, how full etcd is and how long is left, what fills it and who writes that,\n" +
			"who is refused, and the lockouts, freezes and grants in force.\n" +
			"With -n, or with the rights of only one namespace, it shows that namespace.",
		Example: "  sluice status\n  sluice status -n team-a",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			s, err := collect(command.Context(), cluster)
			if err != nil {
				return err
			}
			s.clusterFlags = clusterFlags(command)
			screen := s.screen(hasColour(command.OutOrStdout()))
			if output != "" {
				return output.Print(command.OutOrStdout(), s)
			}
			_, err = io.WriteString(command.OutOrStdout(), strings.Join(screen, "\n")+"\n")
			return err
		},
	}
	cluster.AddFlags(command)
	command.Flags().Lookup("namespace").Usage = "show only this namespace"
	command.Flags().Lookup("all-namespaces").Usage = "show the whole cluster, which is the default if you may"
	output.AddFlag(command)
	return command
}

// clusterFlags returns those that the next command needs to reach the same cluster.
func clusterFlags(command *cobra.Command) (flags []string) {
	for _, name := range []string{"kubeconfig", "context"} {
		if flag := command.Flags().Lookup(name); flag.Changed {
			flags = append(flags, "--"+name+" "+display.ShellWord(flag.Value.String()))
		}
	}
	return flags
}

func hasColour(out io.Writer) bool {
	return cli.TerminalWidth(out) > 0 && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
