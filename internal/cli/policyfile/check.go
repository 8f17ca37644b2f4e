package policyfile

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"sluice.dev/sluice/internal/display"
)

const maxNesting = 500

// A checker goes through the documents of one file before they are turned into
// JSON. It bounds what their aliases expand to, and finds the mistakes that the
// conversion would let pass, or would report without a line.
type checker struct {
	values, bytes int
}

func (c *checker) exhausted() bool { return c.values > 2*maxValues || c.bytes > 2*maxFileSize }

// check returns the first mistake in a value.
func (c *checker) check(node *yaml.Node, depth int) *lineError {
	value := resolved(node)
	c.values++
	c.bytes += len(value.Value)
	switch {
	case c.exhausted():
		return &lineError{node.Line, fmt.Sprintf("with its aliases written out, a file may have %d MiB and a million values at most", 2*maxFileSize>>20)}
	case depth > maxNesting:
		return &lineError{node.Line, fmt.Sprintf("values may be nested %d deep at most", maxNesting)}
	case value.Kind == yaml.MappingNode:
		if mistake := checkKeys(value); mistake != nil {
			return mistake
		}
	}
	for _, child := range value.Content {
		if mistake := c.check(child, depth+1); mistake != nil {
			return mistake
		}
	}
	return nil
}

// checkKeys refuses a key that is given twice, because a forgotten --- would
// otherwise let one policy replace another unseen.
func checkKeys(mapping *yaml.Node) *lineError {
	seen := map[string]bool{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := resolved(mapping.Content[i])
		switch {
		case key.Kind != yaml.ScalarNode:
			return &lineError{key.Line, "a key must be text; if this is a Helm template, render it first"}
		case seen[key.Value] && key.ShortTag() != "!!merge":
			return &lineError{key.Line, fmt.Sprintf("key %q already set: remove one of the two, or put --- between two manifests", display.Shorten(key.Value))}
		}
		seen[key.Value] = true
	}
	return nil
}
