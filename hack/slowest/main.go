// Command slowest reads Ginkgo's JSON reports, and prints the slowest suites and specs.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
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
	var suites, specs []run
	for _, path := range os.Args[1:] {
		reports, err := read(path)
		if err != nil {
			fmt.Fprintf(os.Stderr, "slowest: %s: %v\n", path, err)
			os.Exit(1)
		}
		for _, suite := range reports {
			suites = append(suites, run{suite.SuiteDescription, suite.RunTime})
			for _, spec := range suite.SpecReports.WithLeafNodeType(types.NodeTypeIt) {
				specs = append(specs, run{suite.SuiteDescription + ": " + spec.FullText(), spec.RunTime})
			}
		}
	}
	printSlowest("suites", suites)
	printSlowest("specs", specs)
}

func read(path string) (reports []types.Report, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &reports)
	return reports, err
}

func printSlowest(what string, runs []run) {
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(b.took, a.took) })
	fmt.Printf("\nThe slowest %s:\n", what)
	for _, r := range runs[:min(shown, len(runs))] {
		fmt.Printf("%7.1fs  %s\n", r.took.Seconds(), r.name)
	}
}
