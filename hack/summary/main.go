// Command summary reads a directory of Ginkgo's JSON reports. It prints the slowest suites
// and specs, or why specs failed.
package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2/types"
)

// shown is the length of each list.
const shown = 10

// A run is a suite or a spec, and how long it took.
type run struct {
	name string
	took time.Duration
}

func main() {
	failed := flag.Bool("failed", false, "print why each spec failed, in place of the slowest")
	flag.Parse()
	reports, err := read(flag.Arg(0))
	switch {
	case err != nil:
		fmt.Fprintln(os.Stderr, "summary:", err)
		os.Exit(1)
	case *failed:
		printFailures(reports)
	default:
		printTimes(reports)
	}
}

func read(directory string) (all []types.Report, _ error) {
	paths, err := filepath.Glob(filepath.Join(directory, "*.json"))
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var reports []types.Report
		if err := json.Unmarshal(text, &reports); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, reports...)
	}
	return all, nil
}

func printFailures(reports []types.Report) {
	for _, suite := range reports {
		for _, reason := range suite.SpecialSuiteFailureReasons {
			fmt.Printf("\n%s: %.2000s\n", suite.SuitePath, reason)
		}
		for _, spec := range suite.SpecReports.WithState(types.SpecStateFailureStates) {
			fmt.Printf("\n%s: %s\n%s\n%.2000s\n", suite.SuiteDescription, spec.FullText(), spec.FailureLocation(), spec.FailureMessage())
		}
	}
}

func printTimes(reports []types.Report) {
	var suites, specs []run
	for _, suite := range reports {
		suites = append(suites, run{suite.SuiteDescription, suite.RunTime})
		for _, spec := range suite.SpecReports.WithLeafNodeType(types.NodeTypeIt) {
			specs = append(specs, run{suite.SuiteDescription + ": " + spec.FullText(), spec.RunTime})
		}
	}
	printSlowest("suites", suites)
	printSlowest("specs", specs)
}

func printSlowest(what string, runs []run) {
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(b.took, a.took) })
	fmt.Printf("\nThe slowest %s:\n", what)
	for _, r := range runs[:min(shown, len(runs))] {
		fmt.Printf("%7.1fs  %s\n", r.took.Seconds(), r.name)
	}
}
