package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
)

// version is set here and nowhere else. The Makefile reads this line, and make
// generate copies the version to the charts and the plain manifests.
const version = "0.3.0"

func versionLine() string {
	return fmt.Sprintf("sluice %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(command.OutOrStdout(), versionLine())
			return err
		},
	}
}
