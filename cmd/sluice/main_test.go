package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// run returns what a command prints, on its output and then on its error stream.
func run(stdin string, args ...string) (string, error) { return runAs("sluice", stdin, args...) }

func runAs(program, stdin string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	root := newRoot(program, args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	err := root.Execute()
	return stdout.String() + stderr.String(), err
}

func file(text string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "file")
	Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}

func clusterPolicy(name, spec string) string {
	return "---\n{apiVersion: sluice.dev/v1alpha1, kind: ClusterRateLimitPolicy, metadata: {name: " + name + "}, spec: {" + spec + "}}\n"
}

var _ = Describe("sluice", func() {
	It("has the chart's version", func() {
		Expect(run("", "version")).To(HavePrefix("sluice " + version + " "))
		Expect(run("", "--version")).To(HavePrefix("sluice " + version + " "))
		Expect(os.ReadFile("../../charts/sluice/Chart.yaml")).To(ContainSubstring("\nappVersion: " + version + "\n"))
	})

	It("speaks of itself as kubectl's plugin, and completes as one", func() {
		Expect(runAs("kubectl-sluice", "", "top", "--help")).To(ContainSubstring("kubectl sluice top [flags]"))
		Expect(runAs("kubectl_complete-sluice", "", "top", "-o", "")).To(HavePrefix("json\nyaml\n"))
	})

	DescribeTable("refuses, naming the cause,", func(args, cause string) {
		Expect(run("", strings.Fields(args)...)).Error().To(MatchError(ContainSubstring(cause)))
	},
		func(args, _ string) string { return args },
		Entry(nil, "serve --store=127.0.0.1:6379", "--store: the URL is malformed"),
		Entry(nil, "serve --max-buckets=0", "--max-buckets is 0"),
		Entry(nil, "top -o wide", "want json or yaml"),
		Entry(nil, "simulate -f missing.yaml -", "missing.yaml: no such file"),
		Entry(nil, "simulate -f - -", "only once"),
		Entry(nil, "explain -f - --as a make pods", `unknown verb "make"`),
	)
})
