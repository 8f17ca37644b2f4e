package registration

import (
	"slices"
	"strings"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
)

// Every API server compiles the match condition after each change, while writes
// wait, and evaluates it for every write that the rules let through. These bounds
// keep both quick, and the text under CEL's 100,000 characters. Past one of them,
// the API server sends writes that no policy matches, and Sluice lets those pass.
//
// A size is a number of tests, such as that of a resource against a list of names.
const (
	// maxClusterSize is for the policies that are not bound to one namespace.
	maxClusterSize = 120

	// maxNamespaceSize is for the policies of one namespace. A namespace that is
	// over it widens the condition for its own writes alone.
	maxNamespaceSize = 30

	// maxNamespaceGroupsSize is for all namespaces. Those with the same policies count once.
	maxNamespaceGroupsSize = 200

	// maxBansSize is for the bans, where they apply to Sluice's own kinds.
	maxBansSize = 30

	maxNamespaces = 500
)

const (
	// A long list of names costs little more than a short one.
	charactersPerTest = 150

	// The API server tests a list of groups against each of a user's groups, and
	// gives up on a condition that costs too much. Under failurePolicy: Ignore that
	// would skip the webhook, so these lists must be much shorter.
	groupCharactersPerTest = 8
)

func newMatchExpression(c clause.Clause, extraSize int) matchExpression {
	text := c.CEL()
	return matchExpression{c, strings.Count(text, "request.") + len(text)/charactersPerTest + extraSize}
}

func sizeOfGroups(policies []*policy.Policy) int {
	characters := 0
	for _, p := range policies {
		for _, group := range slices.Concat(p.Subjects.Groups, p.ExcludedSubjects.Groups) {
			characters += len(group)
		}
	}
	return characters / groupCharactersPerTest
}
