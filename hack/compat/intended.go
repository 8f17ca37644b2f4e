package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// These files are relative to the current tree.
const (
	intendedBreaksFile = "hack/compat/intended-breaks.yaml"
	changelogFile      = "CHANGELOG.md"
)

// An intendedBreak is a break that is made on purpose.
type intendedBreak struct {
	// Break is the line that reports it, or a pattern for several lines, as for path.Match.
	Break string
	// Step is the text in the changelog that tells users what to do.
	Step string
}

// checkIntended fails unless the breaks that were found are exactly the intended
// ones, and each of those has its step in the newest section of the changelog.
func checkIntended(found []string, current string) error {
	intended, err := readYAML[[]intendedBreak](filepath.Join(current, intendedBreaksFile))
	if err != nil {
		return err
	}
	changes, err := newestChanges(current)
	if err != nil {
		return err
	}

	var failures []error
	var excused []string
	for _, b := range intended {
		covered := slices.DeleteFunc(slices.Clone(found), func(line string) bool {
			matches, _ := path.Match(b.Break, line) // a line need not be a valid pattern
			return !matches && line != b.Break
		})
		if excused = append(excused, covered...); len(covered) == 0 {
			failures = append(failures, fmt.Errorf("%s lists %q, which is not a break of this tree", intendedBreaksFile, b.Break))
		}
		if step := oneLine(b.Step); step == "" || !strings.Contains(changes, step) {
			failures = append(failures, fmt.Errorf("the step for %q is not in the newest section of %s", b.Break, changelogFile))
		}
	}
	for _, unintended := range without(found, excused) {
		failures = append(failures, fmt.Errorf("this tree breaks the release: %s", unintended))
	}
	return errors.Join(failures...)
}

// newestChanges returns the first section of the changelog, as one line.
func newestChanges(tree string) (string, error) {
	const heading = "\n## "
	text, err := os.ReadFile(filepath.Join(tree, changelogFile))
	_, sections, _ := strings.Cut(string(text), heading)
	newest, _, _ := strings.Cut(sections, heading)
	return oneLine(newest), err
}

// oneLine lets two texts be compared wherever their lines are wrapped.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
