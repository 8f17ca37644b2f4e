// Command sluice puts a rate on writes to the Kubernetes API.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli/act"
	"sluice.dev/sluice/internal/cli/explain"
	"sluice.dev/sluice/internal/cli/recommend"
	"sluice.dev/sluice/internal/cli/report"
	"sluice.dev/sluice/internal/cli/simulate"
	"sluice.dev/sluice/internal/cli/status"
	"sluice.dev/sluice/internal/cli/top"
	"sluice.dev/sluice/internal/cli/validate"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/server"
)

func main() {
	if err := newRoot(filepath.Base(os.Args[0]), os.Args[1:]).Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", display.Lines(err.Error()))
		os.Exit(1)
	}
}

func newRoot(program string, args []string) *cobra.Command {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Sluice puts a rate on writes to the Kubernetes API",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if strings.HasPrefix(program, "kubectl") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl sluice"}
	}
	if strings.HasPrefix(program, "kubectl_complete-") { // the name by which kubectl asks a plugin for completions
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetVersionTemplate(versionLine())
	root.SetArgs(args)
	root.AddCommand(server.Command(), status.Command(), report.Command(), top.Command(), explain.Command(), simulate.Command(), recommend.Command(), validate.Command(), versionCommand())
	root.AddCommand(act.FreezeCommand(), act.UnfreezeCommand(), act.GrantCommand(), act.ResetCommand())
	addDetails(root)
	return root
}
