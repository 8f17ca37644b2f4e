package clause

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice.dev/sluice/internal/policy"
)

const celGroups = `request.userInfo.?groups.orValue([])`

// A test holds if a field of the request fits one of some patterns.
type test struct {
	cel      string
	read     func(*policy.Write) string // nil for celGroups
	patterns patternSet
}

func fits(cel string, read func(*policy.Write) string, patterns []string) Clause {
	switch {
	case len(patterns) == 0:
		return Never
	case slices.Contains(patterns, policy.Wildcard):
		return Always
	}
	return test{cel, read, newPatternSet(patterns)}
}

func (t test) Holds(w *policy.Write) bool {
	if t.cel == celGroups {
		return slices.ContainsFunc(w.Groups, t.patterns.has)
	}
	return t.patterns.has(t.read(w))
}

func (t test) CEL() string {
	switch {
	case t.cel != celGroups:
		return t.patterns.cel(t.cel)
	case len(t.patterns.wild) > 0:
		return fmt.Sprintf("%s.exists(group, %s)", celGroups, t.patterns.cel("group"))
	default: // the API server evaluates this faster than a loop
		return fmt.Sprintf("sets.intersects(%s, %s)", celGroups, List(t.patterns.exact))
	}
}

// mergeInto adds operands to those of an or. A test joins an earlier one of the same field.
func mergeInto(operands []Clause, added ...Clause) []Clause {
	for _, c := range added {
		t, isTest := c.(test)
		i := slices.IndexFunc(operands, func(other Clause) bool {
			earlier, ok := other.(test)
			return isTest && ok && earlier.cel == t.cel
		})
		if i < 0 {
			operands = append(operands, c)
			continue
		}
		earlier := operands[i].(test).patterns
		t.patterns = newPatternSet(slices.Concat(earlier.exact, earlier.wild, t.patterns.exact, t.patterns.wild))
		operands[i] = t
	}
	return operands
}

// A patternSet keeps plain names apart, because they are much quicker to look up.
type patternSet struct {
	exact, wild []string // sorted, so that equal sets give equal CEL
}

func newPatternSet(patterns []string) (set patternSet) {
	for _, pattern := range slices.Compact(slices.Sorted(slices.Values(patterns))) {
		if strings.Contains(pattern, policy.Wildcard) {
			set.wild = append(set.wild, pattern)
		} else {
			set.exact = append(set.exact, pattern)
		}
	}
	return set
}

func (s patternSet) has(text string) bool {
	return slices.Contains(s.exact, text) || policy.AnyGlob(s.wild, text)
}

func (s patternSet) cel(text string) string {
	var tests []string
	if len(s.exact) == 1 {
		tests = append(tests, fmt.Sprintf("%s == %q", text, s.exact[0]))
	} else if len(s.exact) > 1 {
		tests = append(tests, text+" in "+List(s.exact))
	}
	if len(s.wild) > 0 {
		alternatives := make([]string, len(s.wild))
		for i, pattern := range s.wild {
			alternatives[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`)
		}
		tests = append(tests, fmt.Sprintf("%s.matches(%q)", text, "(?s)^(?:"+strings.Join(alternatives, "|")+")$"))
	}
	if len(tests) == 1 {
		return tests[0]
	}
	return "(" + strings.Join(tests, " || ") + ")"
}

// List returns texts as a list in CEL.
func List(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = strconv.Quote(text) // CEL has all of Go's escapes
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
