package main

import (
	"encoding/json"
	"errors"
	"path/filepath"
)

// checkValues compares each chart's default values, and what its schema accepts.
func checkValues(released, current string) (breaks []string, _ error) {
	for _, chart := range []string{"charts/sluice", "charts/sluice-policies"} {
		found, err := compareCharts(filepath.Join(released, chart), filepath.Join(current, chart))
		if err != nil {
			return nil, err
		}
		for _, message := range found {
			breaks = append(breaks, filepath.Base(chart)+"/"+message)
		}
	}
	return breaks, nil
}

func compareCharts(released, current string) ([]string, error) {
	breaks, err := compareInventories(defaultValues, released, current)
	was, releasedErr := readYAML[schema](filepath.Join(released, "values.schema.json"))
	is, currentErr := readYAML[schema](filepath.Join(current, "values.schema.json"))
	if err := errors.Join(err, releasedErr, currentErr); err != nil {
		return nil, err
	}
	return append(breaks, compareSchemas("values.schema.json ", &was, &is)...), nil
}

func defaultValues(chart string) (inventory, error) {
	values, err := readYAML[map[string]literal](filepath.Join(chart, "values.yaml"))
	delete(values, "defaultsRevision") // It is there to change, and users do not set it.
	found := inventory{}
	addValues(found, "values.yaml ", values)
	return found, err
}

// addValues lists each key of a map on its own, so that a map may gain keys.
func addValues(found inventory, path string, values map[string]literal) {
	for key, value := range values {
		name := path + "." + key
		var children map[string]literal
		if json.Unmarshal([]byte(value), &children) == nil && children != nil {
			found[name] = "a map"
			addValues(found, name, children)
		} else {
			found[name] = string(value)
		}
	}
}
