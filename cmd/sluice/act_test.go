package main

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("A command that acts refuses, before it looks for a cluster,", func(args, cause string) {
	Expect(run("", append(strings.Fields(args), "--kubeconfig", file(""))...)).Error().To(MatchError(ContainSubstring(cause)))
},
	func(args, _ string) string { return args },
	Entry(nil, "freeze --for 1m", "name the writer"),
	Entry(nil, "freeze --user a", `"for" not set`),
	Entry(nil, "freeze --user a --for 0s", "at least 1s"),
	Entry(nil, "freeze --user a --group b --for 1m", "none of the others"),
	Entry(nil, "unfreeze --serviceaccount team-a/runner", "write NAMESPACE:NAME"),
	Entry(nil, "unfreeze --user a --dry-run=yes", "want client, server or none"),
	Entry(nil, "grant creates -n a --limit 5 --for 1h", "write cslp/NAME"),
	Entry(nil, "grant cslp/creates --limit 5 --for 1h", "say whom the grant is for"),
	Entry(nil, "grant cslp/creates -n a --limit 0 --for 1h", "use sluice freeze"),
	Entry(nil, "grant --for 1h", "say whom the grant is for"),
	Entry(nil, "grant --user a --burst 5 --for 1h", "--burst needs --limit"),
	Entry(nil, "grant slp/creates -n a -n b --for 1h", "give -n only once"),
	Entry(nil, "freeze --user bob -n team-a --for 1m", "holds in every namespace"),
	Entry(nil, "reset cslp/creates", "say whose budgets"),
)
