package condition

import (
	"cmp"
	"fmt"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// CEL charges for a call only once it has returned. That is too late for a function
// whose work can grow faster than its arguments: replacing each letter of a 1 MB
// text with that text takes a terabyte. So those functions are checked beforehand.
const (
	maxArgumentBytes = 256 << 10
	maxSteps         = 2 << 20
)

// guardCalls returns a decorator that puts that check before each such call.
func guardCalls(env *cel.Env) interpreter.InterpretableDecoratorV2 {
	return func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, ok := step.(interpreter.InterpretableCall)
		if !ok {
			return step, nil
		}
		name := call.Function()
		estimate := estimatorOf(name)
		if estimate == nil {
			return step, nil
		}
		overloads, err := env.Functions()[name].Bindings()
		i := slices.IndexFunc(overloads, func(o *functions.Overload) bool { return o.Operator == name })
		if err != nil || i < 0 {
			return nil, cmp.Or(err, fmt.Errorf("the function %s is not available", name))
		}
		if takesPattern(name) {
			name += " (guarded)" // or CEL would put its own call in the place of this one, for a constant pattern
		}
		return interpreter.NewCall(call.ID(), name, call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
			if bytesIn(args, maxArgumentBytes) > maxArgumentBytes || estimate(args) > maxSteps {
				return types.WrapErr(ErrTooCostly)
			}
			return invoke(overloads[i], args)
		}), nil
	}
}

func takesPattern(function string) bool {
	return function == "matches" || function == "find" || function == "findAll"
}

// estimatorOf returns nil for a function whose work grows only with its arguments.
func estimatorOf(function string) func(args []ref.Val) (steps int) {
	if takesPattern(function) {
		return patternSteps
	}
	switch function {
	case "indexOf", "lastIndexOf", "join", "split", "format", "flatten", "sets.contains", "sets.equivalent", "sets.intersects":
		return func(args []ref.Val) int { return lengthOf(args[0]) * lengthOf(args[min(1, len(args)-1)]) }
	case "replace":
		return func(args []ref.Val) int { return lengthOf(args[0]) * lengthOf(args[2]) }
	case "distinct":
		return func(args []ref.Val) int { return lengthOf(args[0]) * lengthOf(args[0]) }
	case "lists.range":
		return func(args []ref.Val) int {
			n, _ := args[0].(types.Int)
			return int(min(n, maxSteps)) * maxSteps / costLimit
		}
	case "quantity", "isQuantity":
		return exponentSteps
	}
	return nil
}

func patternSteps(args []ref.Val) int {
	pattern, _ := args[1].(types.String)
	if len(pattern) > 4<<10 {
		return maxSteps + 1
	}
	parsed, err := syntax.Parse(string(pattern), syntax.Perl)
	if err != nil {
		return 0 // the function itself says what is wrong
	}
	return (lengthOf(args[0]) + 100) * statesOf(parsed)
}

func statesOf(pattern *syntax.Regexp) int {
	states := 1
	if pattern.Op == syntax.OpLiteral {
		states = len(pattern.Rune)
	}
	for _, part := range pattern.Sub {
		states += statesOf(part)
	}
	return states * max(1, pattern.Min, pattern.Max)
}

// exponentSteps is for a quantity such as 1e999999999, which a comparison would write out in full.
func exponentSteps(args []ref.Val) int {
	text, _ := args[0].(types.String)
	_, exponent, _ := strings.Cut(strings.ToLower(string(text)), "e")
	digits, _ := strconv.ParseInt(strings.TrimLeft(exponent, "+-"), 10, 24) // too large a number gives the largest
	return (len(text) + int(digits)) * (len(text) + int(digits))
}

func lengthOf(value ref.Val) int {
	switch v := value.(type) {
	case types.String:
		return len(v)
	case traits.Sizer:
		return int(v.Size().(types.Int))
	}
	return 1
}

// bytesIn adds up the texts in some values, and stops once that is over a bound.
func bytesIn(values []ref.Val, bound int) (sum int) {
	for _, value := range values {
		collection, ok := value.(traits.Iterable)
		if !ok {
			sum += 1 + lengthOf(value)
			continue
		}
		for items := collection.Iterator(); sum <= bound && items.HasNext() == types.True; {
			item := []ref.Val{items.Next()}
			if fields, ok := value.(traits.Mapper); ok {
				item = append(item, fields.Get(item[0]))
			}
			sum += 1 + bytesIn(item, bound-sum)
		}
	}
	return sum
}

func invoke(overload *functions.Overload, args []ref.Val) ref.Val {
	switch {
	case overload.OperandTrait != 0 && !args[0].Type().HasTrait(overload.OperandTrait):
	case len(args) == 1 && overload.Unary != nil:
		return overload.Unary(args[0])
	case len(args) == 2 && overload.Binary != nil:
		return overload.Binary(args[0], args[1])
	case overload.Function != nil:
		return overload.Function(args...)
	}
	return types.NoSuchOverloadErr()
}
