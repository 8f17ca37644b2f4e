package main

import (
	"fmt"
	"os"

	"sigs.k8s.io/yaml"
)

// readYAML decodes a YAML or JSON file.
func readYAML[T any](path string) (value T, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	if err := yaml.Unmarshal(text, &value); err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}
