package condition

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// NamespaceLabelKeys returns the keys of the namespace's labels that an expression
// names. It reports all if the expression may read others too, as it does if it
// loops over the labels or computes a key.
func NamespaceLabelKeys(expression string) (keys []string, all bool) {
	const variable = "namespaceObject"
	if !strings.Contains(expression, variable) {
		return nil, false
	}
	env, err := environmentOnce()
	if err != nil {
		return nil, true
	}
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return nil, true
	}

	for _, use := range ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		if strings.TrimPrefix(use.AsIdent(), ".") != variable {
			continue
		}
		switch path, valueIsUsed := pathFrom(use); {
		case len(path) >= 3: // This can only be metadata, labels and a key.
			keys = append(keys, path[2])
		case valueIsUsed && !slices.Contains(path, "name"):
			return nil, true
		}
	}
	return keys, false
}

// pathFrom returns the constant fields and keys by which an expression goes down
// from a variable. The value at the end is not used if the expression only asks whether it is there.
func pathFrom(e ast.NavigableExpr) (path []string, valueIsUsed bool) {
	for {
		parent, ok := e.Parent()
		if !ok {
			return path, true
		}
		if parent.Kind() == ast.SelectKind {
			path = append(path, parent.AsSelect().FieldName())
			if parent.AsSelect().IsTestOnly() {
				return path, false
			}
			e = parent
			continue
		}

		// For anything but a call, AsCall gives one with no name and no arguments.
		call := parent.AsCall()
		switch args := call.Args(); call.FunctionName() {
		case operators.Index, operators.OptIndex, operators.OptSelect:
			if key, isConstant := args[1].AsLiteral().(types.String); isConstant {
				path, e = append(path, string(key)), parent
				continue
			}
		case operators.In:
			if key, isConstant := args[0].AsLiteral().(types.String); isConstant {
				return append(path, string(key)), false
			}
		case operators.Equals, operators.NotEquals:
			return path, args[0].AsLiteral() != types.NullValue && args[1].AsLiteral() != types.NullValue
		}
		return path, true
	}
}
