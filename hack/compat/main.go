// Command compat fails if a source tree breaks a name that a release's user docs show:
//
//	compat RELEASED_DIR CURRENT_DIR
//
// Additions pass. Removals and changes fail, and each is named, unless
// intended-breaks.yaml lists it. make verify runs it. It has one goroutine and no locks.
package main

import (
	"fmt"
	"io"
	"os"
	"slices"
)

// A check compares one kind of thing in two source trees, and describes each break.
type check func(released, current string) (breaks []string, err error)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: compat RELEASED_DIR CURRENT_DIR")
		os.Exit(2)
	}
	if err := run(os.Stdout, os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, released, current string) error {
	var found []string
	for _, c := range []struct {
		subject string
		check   check
	}{
		{"Go API", checkGoAPI},
		{"CRDs", checkCRDs},
		{"chart values", checkValues},
		{"command line", checkCommands},
		{"metrics", checkMetrics},
	} {
		breaks, err := c.check(released, current)
		if err != nil {
			return fmt.Errorf("cannot compare the %s: %w", c.subject, err)
		}
		if len(breaks) == 0 {
			fmt.Fprintf(out, "%s: compatible with the release\n", c.subject)
		}
		slices.Sort(breaks)
		for _, message := range breaks {
			line := c.subject + ": " + message
			fmt.Fprintln(out, line)
			found = append(found, line)
		}
	}
	return checkIntended(found, current)
}
