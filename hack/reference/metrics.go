package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"log"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

const metricsIntroduction = `# Metrics and alerts

## Metrics

The label "policy" is namespace/name for a namespaced policy, and the name alone for a cluster policy. For the storage guard
it is StorageGuard/cluster, which counts only the writes that it refuses or would refuse. A policy's series go when it does.
No label holds the name of a user or an object, so clients cannot add series.
`

func metrics(page io.Writer) {
	fmt.Fprint(page, metricsIntroduction)
	header(page, "Metric", "Labels", "Meaning")
	declared := map[string][]string{}
	for _, file := range must(filepath.Glob("internal/telemetry/*.go")) {
		for node := range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), file, nil, 0))) {
			// A declaration is a call whose strings are the name, the help and then the labels.
			if call, ok := node.(*ast.CallExpr); ok {
				if texts := literals(call.Args...); len(texts) >= 2 && strings.HasPrefix(texts[0], "sluice_") {
					declared[texts[0]] = texts[1:]
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		row(page, "`"+name+"`", strings.Join(declared[name][1:], ", "), declared[name][0])
	}
	alerts(page)
}

// literals returns the strings that are written out in some expressions, or in their elements.
func literals(expressions ...ast.Expr) (texts []string) {
	for _, expression := range expressions {
		switch e := expression.(type) {
		case *ast.BasicLit:
			if e.Kind == token.STRING {
				texts = append(texts, must(strconv.Unquote(e.Value)))
			}
		case *ast.CompositeLit:
			texts = append(texts, literals(e.Elts...)...)
		case *ast.KeyValueExpr:
			texts = append(texts, literals(e.Key, e.Value)...)
		}
	}
	return texts
}

func alerts(page io.Writer) {
	var rendered struct {
		Spec struct {
			Groups []struct {
				Rules []struct {
					Alert, Expr, For    string
					Labels, Annotations map[string]string
				}
			}
		}
	}
	if err := yaml.Unmarshal(output("helm", "template", "sluice", "charts/sluice", "--namespace=sluice-system", "--kube-version=1.30.0",
		"--set=prometheusRule.enabled=true", "--show-only=templates/prometheusrule.yaml"), &rendered); err != nil {
		log.Fatal(err)
	}
	fmt.Fprint(page, "\n## Alerts\n\nThe value `prometheusRule.enabled` installs these. [The runbook](../runbook.md) and [Troubleshooting](../troubleshooting.md) have the remedies.\n")
	for _, group := range rendered.Spec.Groups {
		for _, rule := range group.Rules {
			when := "at once"
			if rule.For != "" {
				when = "after " + rule.For
			}
			fmt.Fprintf(page, "\n### %s\n\n%s\n\nIts severity is %s, and it fires %s on:\n\n```promql\n%s\n```\n", rule.Alert, rule.Annotations["summary"], rule.Labels["severity"], when, rule.Expr)
		}
	}
}
