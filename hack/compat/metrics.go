package main

import (
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"strings"

	"golang.org/x/tools/go/packages"
)

var metricName = regexp.MustCompile(`^sluice_\w+$`)

// checkMetrics compares the names and labels of the metrics that the source declares.
//
// A scrape would need a cluster, so this reads every package of the module that
// the command imports, wherever it is. A declaration is a call that takes the
// metric's whole name as a constant, and its labels in a slice or map literal. A metric
// that is declared in another way is reported as removed. The upgrade specs
// compare real scrapes too.
func checkMetrics(released, current string) ([]string, error) {
	return compareInventories(declaredMetrics, released, current)
}

func declaredMetrics(tree string) (inventory, error) {
	paths, err := output(tree, "go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.ImportPath}}{{end}}", mainPackage)
	if err != nil {
		return nil, err
	}
	loaded, err := load(tree, packages.NeedSyntax|packages.NeedTypes|packages.NeedTypesInfo, strings.Fields(paths)...)
	if err != nil {
		return nil, err
	}
	found := inventory{}
	for _, p := range loaded {
		for _, file := range p.Syntax {
			for node := range ast.Preorder(file) {
				if call, ok := node.(*ast.CallExpr); ok {
					addMetric(found, p.TypesInfo, call)
				}
			}
		}
	}
	return found, nil
}

// addMetric adds the metric that a call declares, if there is one. The name is
// an argument, or a field of an argument such as prometheus.CounterOpts.
func addMetric(found inventory, info *types.Info, call *ast.CallExpr) {
	var name string
	var labels []string
	considerName := func(e ast.Expr) {
		if text := constantText(info, e); metricName.MatchString(text) {
			name = text
		}
	}
	for _, argument := range call.Args {
		considerName(argument)
		if composite, ok := argument.(*ast.CompositeLit); ok {
			for _, element := range composite.Elts {
				if field, ok := element.(*ast.KeyValueExpr); ok {
					considerName(field.Value)
					element = field.Key
				}
				if label := constantText(info, element); label != "" {
					labels = append(labels, label)
				}
			}
		}
	}
	if name == "" {
		return
	}
	found[name] = ""
	for _, label := range labels {
		found[name+" label "+label] = ""
	}
}

// constantText returns the value of a constant string, and "" for any other expression.
func constantText(info *types.Info, e ast.Expr) string {
	if value := info.Types[e].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value)
	}
	return ""
}
