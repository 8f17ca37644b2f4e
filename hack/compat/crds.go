package main

import (
	"os"
	"path/filepath"
)

// A crd is the part of a CustomResourceDefinition that its users rely on.
type crd struct {
	Spec struct {
		Group, Scope string
		Names        struct {
			Kind, ListKind, Plural, Singular string
			ShortNames, Categories           []string
		}
		Versions []struct {
			Name         string
			Served       bool
			Subresources map[string]struct{}
			Schema       struct{ OpenAPIV3Schema *schema }
		}
	}
}

// checkCRDs compares the names and the schemas of the CRDs that the chart installs.
func checkCRDs(released, current string) ([]string, error) {
	breaks, err := compareInventories(crdNames, released, current)
	if err != nil {
		return nil, err
	}
	before, after, err := readBoth(crdSchemas, released, current)
	for version, was := range before {
		if is := after[version]; is != nil { // The inventory has reported a version that is gone.
			breaks = append(breaks, compareSchemas(version, was, is)...)
		}
	}
	return breaks, err
}

func crdNames(tree string) (inventory, error) {
	crds, err := readCRDs(tree)
	found := inventory{}
	for _, c := range crds {
		names := c.Spec.Names
		kind := names.Kind
		found[kind+" group"], found[kind+" scope"] = c.Spec.Group, c.Spec.Scope
		found[kind+" plural"], found[kind+" singular"], found[kind+" list kind"] = names.Plural, names.Singular, names.ListKind
		for _, name := range names.ShortNames {
			found[kind+" short name "+name] = ""
		}
		for _, name := range names.Categories {
			found[kind+" category "+name] = ""
		}
		for _, version := range c.Spec.Versions {
			if version.Served {
				found[kind+"/"+version.Name] = ""
			}
			for name := range version.Subresources {
				found[kind+"/"+version.Name+" subresource "+name] = ""
			}
		}
	}
	return found, err
}

func crdSchemas(tree string) (map[string]*schema, error) {
	crds, err := readCRDs(tree)
	schemas := map[string]*schema{}
	for _, c := range crds {
		for _, version := range c.Spec.Versions {
			schemas[c.Spec.Names.Kind+"/"+version.Name] = version.Schema.OpenAPIV3Schema
		}
	}
	return schemas, err
}

func readCRDs(tree string) ([]crd, error) {
	dir := filepath.Join(tree, "charts/sluice/files/crds")
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	crds := make([]crd, len(files))
	for i, file := range files {
		if crds[i], err = readYAML[crd](filepath.Join(dir, file.Name())); err != nil {
			return nil, err
		}
	}
	return crds, nil
}
