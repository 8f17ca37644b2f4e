package main

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func resources(page io.Writer) {
	fmt.Fprint(page, "# Resources\n\n`kubectl explain` shows the same text. To get a list's default, leave the list out.\n")
	var first apiextensionsv1.CustomResourceDefinition
	for i, file := range must(filepath.Glob("config/crd/*.yaml")) {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(must(os.ReadFile(file)), &crd); err != nil {
			log.Fatal(err)
		}
		version := crd.Spec.Versions[0]
		fmt.Fprintf(page, "\n## %s\n\nAPI version: `%s/%s`. Scope: %s. Short name: `%s`.\n\n%s\n", crd.Spec.Names.Kind,
			crd.Spec.Group, version.Name, crd.Spec.Scope, strings.Join(crd.Spec.Names.ShortNames, "`, `"), version.Schema.OpenAPIV3Schema.Description)
		if i == 0 {
			first = crd
		} else if reflect.DeepEqual(fieldsOf(&crd), fieldsOf(&first)) {
			fmt.Fprintf(page, "\nIt has the same fields as %s.\n", first.Spec.Names.Kind)
			continue
		}
		header(page, "Field", "Type", "Meaning")
		for _, cells := range fieldsOf(&crd) {
			row(page, cells...)
		}
	}
}

func fieldsOf(crd *apiextensionsv1.CustomResourceDefinition) [][]string {
	parts := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	return slices.Concat(fields("spec", parts["spec"]), fields("status", parts["status"]))
}

// fields returns a row for each field below an object, or below the items of a list.
func fields(path string, schema apiextensionsv1.JSONSchemaProps) (rows [][]string) {
	if schema.Items != nil {
		return fields(path+"[]", *schema.Items.Schema)
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		field := schema.Properties[name]
		facts := typeOf(field)
		if slices.Contains(schema.Required, name) {
			facts = append(facts, "required")
		}
		rows = append(rows, []string{"`" + path + "." + name + "`", strings.Join(facts, ", "), field.Description})
		if name != "conditions" { // These are Kubernetes' standard conditions.
			rows = append(rows, fields(path+"."+name, field)...)
		}
	}
	return rows
}

func typeOf(field apiextensionsv1.JSONSchemaProps) []string {
	facts := []string{cmp.Or(field.Type, "integer or string")}
	if field.Minimum != nil && field.Maximum != nil {
		facts = append(facts, fmt.Sprintf("%.0f to %.0f", *field.Minimum, *field.Maximum))
	}
	if field.MaxItems != nil {
		facts = append(facts, fmt.Sprintf("up to %d items", *field.MaxItems))
	}
	if field.MaxLength != nil {
		facts = append(facts, fmt.Sprintf("up to %d characters", *field.MaxLength))
	}
	if field.Default != nil {
		facts = append(facts, fmt.Sprintf("default `%s`", field.Default.Raw))
	}
	return facts
}
