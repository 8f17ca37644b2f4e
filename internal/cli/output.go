// Package cli has what the commands share: kubectl's flags for choosing a cluster,
// reading the policies and the installation from it, and printing a result.
//
// A command runs on one goroutine, so neither this package nor those below it have locks.
package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/display"
)

// Output is the -o flag.
type Output string

// AddFlag declares the flag.
func (o *Output) AddFlag(command *cobra.Command) {
	command.Flags().VarP(o, "output", "o", "output format: json or yaml (default: a table)")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp)))
}

// Type implements pflag.Value.
func (o *Output) Type() string { return "format" }

func (o *Output) String() string { return string(*o) }

// Set implements pflag.Value.
func (o *Output) Set(format string) error {
	if format != "json" && format != "yaml" {
		return errors.New("want json or yaml")
	}
	*o = Output(format)
	return nil
}

// A Result is what a command prints. Its JSON tags give the output of -o, and Describe gives the table.
type Result interface {
	Describe(*Table)
}

// Print writes a result in the chosen format.
func (o *Output) Print(w io.Writer, result Result) error {
	if *o == "" {
		table := &Table{tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)}
		result.Describe(table)
		return table.writer.Flush()
	}
	text, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		return err
	}
	text = escapeUnprintable(append(text, '\n'))
	if *o == "yaml" {
		if text, err = yaml.JSONToYAML(text); err != nil {
			return err
		}
	}
	_, err = w.Write(text)
	return err
}

// escapeUnprintable escapes what JSON may hold raw but a terminal acts on, such as U+009B.
func escapeUnprintable(text []byte) (escaped []byte) {
	for _, r := range string(text) {
		if r != '\n' && r <= 0xffff && !strconv.IsPrint(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, string(r)...)
		}
	}
	return escaped
}

// A Table is text in which neighbouring rows line up.
type Table struct {
	writer *tabwriter.Writer
}

// Line writes a line outside the columns.
func (t *Table) Line(parts ...string) {
	fmt.Fprintln(t.writer, display.Lines(strings.Join(parts, " ")))
}

// Lines writes lines that are laid out already.
func (t *Table) Lines(lines []string) {
	for _, line := range lines {
		t.Line(line)
	}
}

// Row writes cells, with a dash for each that is empty. Text that a client
// chose must have been through display.Name.
func (t *Table) Row(cells ...string) {
	for i := range cells {
		cells[i] = cmp.Or(cells[i], "-")
	}
	fmt.Fprintln(t.writer, strings.Join(cells, "\t"))
}

// Warn tells the user of something that does not stop the command.
func Warn(command *cobra.Command, message string) {
	command.PrintErrln("Warning:", display.Lines(message))
}
