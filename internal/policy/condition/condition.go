// Package condition compiles and evaluates a policy's matchConditions, in
// Kubernetes' own CEL environment and within a bounded amount of work.
//
// Locking: there is none. A Set is not changed once its policy is compiled, and an
// Input belongs to the goroutine that decides on its write.
package condition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"
)

const (
	// costLimit is in CEL's own units. A ValidatingAdmissionPolicy may take fifty
	// times as much, but it is not in the way of every other write.
	costLimit = 20_000
	// timeLimit is a last resort, for a loop around a call that CEL takes for cheap.
	timeLimit = 250 * time.Millisecond
)

var (
	// ErrTooCostly means that a condition was stopped before it had an answer.
	ErrTooCostly = errors.New("it ran over its cost limit")
	// ErrNoObject means that a condition needs an object that is not at hand, as in an audit log.
	ErrNoObject = errors.New("it reads the object, which is not known here")
)

// A Set is the conditions of one policy. It is safe for concurrent use.
type Set struct {
	names    []string
	programs []cel.Program
}

// An Error is that of one condition. Its cause may quote the object.
type Error struct {
	Name  string
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("condition %q: %v", e.Name, e.Cause) }

func (e *Error) Unwrap() error { return e.Cause }

// Add compiles one more condition.
func (s *Set) Add(name, expression string) error {
	env, err := environmentOnce()
	if err != nil {
		return err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return fmt.Errorf("line %d, column %d: %s", first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	if result := ast.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return fmt.Errorf("the expression gives a %s, and must give true or false", result)
	}
	program, err := env.Program(ast, cel.CostLimit(costLimit), cel.InterruptCheckFrequency(1), cel.CustomDecoratorV2(guardCalls(env)))
	if err != nil {
		return err
	}
	s.names, s.programs = append(s.names, name), append(s.programs, program)
	return nil
}

// Match reports whether all conditions hold. As in Kubernetes, one that is false
// settles it, and any error is then dropped. Otherwise a condition that fails does
// not hold, and one that is too costly does, or padding an object would be a way
// round it. Either gives an *Error.
func (s *Set) Match(input *Input) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()

	input.reader.allow(max(len(input.request.json), len(input.object.json)+len(input.oldObject.json)))
	var failed, costly error
	for i, program := range s.programs {
		input.reader.exhausted = false
		result, _, err := program.ContextEval(ctx, input)
		_, cancelled := errors.AsType[interpreter.EvalCancelledError](err)
		switch {
		case input.reader.exhausted:
			costly = &Error{s.names[i], ErrTooCostly}
		case result == types.False:
			return false, nil
		case result == types.True:
		case cancelled || errors.Is(err, ErrTooCostly) || ctx.Err() != nil:
			costly = &Error{s.names[i], ErrTooCostly}
		default:
			failed = cmp.Or(failed, error(&Error{s.names[i], cmp.Or(err, errors.New("it gave neither true nor false"))}))
		}
	}
	return failed == nil, cmp.Or(failed, costly)
}
