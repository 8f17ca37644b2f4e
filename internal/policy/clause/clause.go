// Package clause builds statements about a write that can be evaluated in two
// places: by Sluice, in Go, and by the API server, as a webhook's match
// condition in CEL. Writing a statement once keeps the two from drifting apart.
//
// Locking: there is none, because a Clause is immutable.
package clause

import (
	"strconv"
	"strings"

	"sluice.dev/sluice/internal/policy"
)

// A Clause is true or false of a write.
type Clause interface {
	// Holds evaluates the clause.
	Holds(*policy.Write) bool

	// CEL returns the clause as an expression on the variable request. It can
	// be an operand of && or || without parentheses.
	CEL() string
}

// Always and Never hold for every write and for none. All, Any and Not fold them
// away, so that the API server evaluates nothing that cannot change the answer.
const (
	Always = constant(true)
	Never  = constant(false)
)

// All holds if each of the clauses does, and so if there is none.
func All(clauses ...Clause) Clause { return join(Never, clauses) }

// Any holds if one of the clauses does, and so never if there is none. Tests of
// the same field become one test, because the API server pays for each.
func Any(clauses ...Clause) Clause {
	var operands []Clause
	for _, c := range clauses {
		if inner, ok := c.(junction); ok && inner.decisive == Always {
			operands = mergeInto(operands, inner.operands...)
		} else {
			operands = mergeInto(operands, c)
		}
	}
	return join(Always, operands)
}

// Not holds if c does not.
func Not(c Clause) Clause {
	if value, ok := c.(constant); ok {
		return !value
	}
	return not{c}
}

// Let passes a clause to body under a name. However often body uses it, the CEL
// has its text and evaluates it only once.
func Let(name string, value Clause, body func(Clause) Clause) Clause {
	return let{variable{name, value}, body(variable{name, value})}
}

type constant bool

func (c constant) Holds(*policy.Write) bool { return bool(c) }

func (c constant) CEL() string { return strconv.FormatBool(bool(c)) }

// A junction is an or if decisive is true, and an and if it is false. It has the
// value decisive as soon as one of its operands does.
type junction struct {
	decisive constant
	operands []Clause
}

func join(decisive constant, clauses []Clause) Clause {
	j := junction{decisive: decisive}
	for _, c := range clauses {
		if value, ok := c.(constant); !ok {
			j.operands = append(j.operands, c)
		} else if value == decisive {
			return decisive
		}
	}
	switch len(j.operands) {
	case 0:
		return !decisive
	case 1:
		return j.operands[0]
	}
	return j
}

func (j junction) Holds(w *policy.Write) bool {
	for _, c := range j.operands {
		if c.Holds(w) == bool(j.decisive) {
			return bool(j.decisive)
		}
	}
	return !bool(j.decisive)
}

func (j junction) CEL() string {
	operands := make([]string, len(j.operands))
	for i, c := range j.operands {
		operands[i] = c.CEL()
	}
	if j.decisive {
		return "(" + strings.Join(operands, " || ") + ")"
	}
	return "(" + strings.Join(operands, " && ") + ")"
}

type not struct{ clause Clause }

func (n not) Holds(w *policy.Write) bool { return !n.clause.Holds(w) }

func (n not) CEL() string { return "!(" + n.clause.CEL() + ")" }

type variable struct {
	name  string
	value Clause
}

func (v variable) Holds(w *policy.Write) bool { return v.value.Holds(w) }

func (v variable) CEL() string { return v.name }

type let struct {
	variable variable
	body     Clause
}

func (l let) Holds(w *policy.Write) bool { return l.body.Holds(w) }

// Kubernetes' CEL has no cel.bind, but a loop over a list of one item binds a name too.
func (l let) CEL() string {
	return "[" + l.variable.value.CEL() + "].exists(" + l.variable.name + ", " + l.body.CEL() + ")"
}
