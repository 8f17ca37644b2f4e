// Command sluice puts a rate on writes to the Kubernetes API.
package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/serve"
)

func main() {
	if newRoot(filepath.Base(os.Args[0])).Execute() != nil {
		os.Exit(1)
	}
}

func newRoot(program string) *cobra.Command {
	root := &cobra.Command{
		Use:          "sluice",
		Short:        "Sluice puts a rate on writes to the Kubernetes API",
		SilenceUsage: true,
	}
	if strings.HasPrefix(program, "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl sluice"}
	}
	root.AddCommand(serve.Command(), versionCommand())
	return root
}
