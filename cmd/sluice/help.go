package main

import (
	"cmp"
	"embed"
	"strings"

	"github.com/spf13/cobra"
)

// details has the rules and bounds of a command, in a file with its name. They are part
// of its help, from which make generate writes docs/reference/commands.md.
//
//go:embed help
var details embed.FS

func addDetails(root *cobra.Command) {
	for _, command := range root.Commands() {
		if text, err := details.ReadFile("help/" + command.Name() + ".txt"); err == nil {
			command.Long = cmp.Or(command.Long, command.Short) + "\n\n" + strings.TrimSpace(string(text))
		}
	}
}
