package policyfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kubeyaml "sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/display"
)

// These bound the memory and the time that one file can take.
const (
	maxFileSize = 32 << 20
	maxValues   = 500_000
)

// A lineError is a mistake in the YAML itself.
type lineError struct {
	line    int // zero if it is not known
	message string
}

func (e *lineError) Error() string {
	if e.line == 0 {
		return e.message
	}
	return fmt.Sprintf("line %d: %s", e.line, e.message)
}

// A document is a manifest as kubectl would send it, and as it was written.
type document struct {
	object *unstructured.Unstructured
	node   *yaml.Node
}

// documents yields each document that is not empty, or the mistake that keeps it from being read.
// It splits the file and converts each part with the same libraries as kubectl.
func documents(file io.Reader, maxSize int64) iter.Seq2[document, *lineError] {
	return func(yield func(document, *lineError) bool) {
		text, err := readText(file, maxSize)
		if err != nil {
			yield(document{}, &lineError{0, err.Error()})
			return
		}
		parts, checker := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))), &checker{}
		for linesBefore := 0; !checker.exhausted(); {
			part, err := parts.Read()
			if errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(document{}, &lineError{0, "only a comment may follow --- on its line: " + display.Shorten(err.Error())})
				return
			}
			node, mistake := parse(part, linesBefore)
			if mistake != nil {
				yield(document{}, mistake)
				return
			}
			if node != nil && !yield(decode(part, node, checker)) {
				return
			}
			linesBefore += bytes.Count(part, []byte("\n")) + 1 // The reader drops the line with the ---.
		}
	}
}

// readText returns a file in UTF-8, unless it is too large to parse.
func readText(file io.Reader, maxSize int64) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(text)) > maxSize:
		return nil, fmt.Errorf("a file may be %d MiB at most", maxSize>>20)
	case separators(text) > maxValues:
		return nil, errors.New("a file may have half a million lines and list items at most: split it")
	}
	return text, nil
}

// separators counts what can start a value. The parser takes some hundred bytes
// for each value, so it must not be given a file that is nothing else.
func separators(text []byte) (count int) {
	for _, separator := range [...]string{"\n", ",", "[", "{", "- ", "? "} {
		count += bytes.Count(text, []byte(separator))
	}
	return count
}

// parse returns the tree of one part of a file, with the file's line numbers. It returns nil for an empty part.
func parse(part []byte, linesBefore int) (*yaml.Node, *lineError) {
	decoder := yaml.NewDecoder(bytes.NewReader(part))
	var root, next yaml.Node
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, syntaxError(err, part, linesBefore)
	}
	// The conversion would ignore whatever follows the first document.
	if err := decoder.Decode(&next); err == nil {
		return nil, &lineError{linesBefore + next.Line, "kubectl would not see this document: end the line before its --- with a line feed"}
	} else if !errors.Is(err, io.EOF) {
		return nil, syntaxError(err, part, linesBefore)
	}
	node := root.Content[0]
	if node.ShortTag() == "!!null" {
		return nil, nil
	}
	addToLines(node, linesBefore)
	return node, nil
}

func addToLines(node *yaml.Node, lines int) {
	node.Line += lines
	for _, child := range node.Content {
		addToLines(child, lines)
	}
}

// decode converts a part of a file, of which node is the tree.
func decode(part []byte, node *yaml.Node, c *checker) (document, *lineError) {
	if node.Kind != yaml.MappingNode {
		return document{}, &lineError{node.Line, "this is not a manifest: want an object with apiVersion and kind"}
	}
	if mistake := c.check(node, 0); mistake != nil {
		return document{}, mistake
	}
	d := document{&unstructured.Unstructured{}, node}
	text, err := kubeyaml.YAMLToJSON(part)
	if err == nil {
		err = utiljson.Unmarshal(text, &d.object.Object)
	}
	if err != nil {
		return document{}, &lineError{node.Line, "this manifest cannot be turned into JSON: " + display.Shorten(err.Error())}
	}
	return d, nil
}

// find follows a path such as spec.overrides[1].name as far as the manifest has it.
// It returns the value that it has reached, and the line of that value's key.
func find(node *yaml.Node, path string) (_ *yaml.Node, line int) {
	for line = node.Line; path != ""; {
		node = resolved(node)
		var next *yaml.Node
		var step string
		for i, child := range node.Content {
			var names []string
			switch {
			case node.Kind == yaml.SequenceNode:
				names = []string{"[" + strconv.Itoa(i) + "]"}
			case i%2 == 0:
				names = []string{child.Value, "[" + child.Value + "]"}
			}
			for _, name := range names {
				if rest, ok := strings.CutPrefix(path, name); ok && len(name) > len(step) && (rest == "" || rest[0] == '.' || rest[0] == '[') {
					if next, step, line = child, name, child.Line; node.Kind == yaml.MappingNode {
						next = node.Content[i+1]
					}
				}
			}
		}
		if next == nil {
			break
		}
		node, path = next, strings.TrimPrefix(path[len(step):], ".")
	}
	return resolved(node), line
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
