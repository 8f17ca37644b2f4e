package webhookpath

import (
	"crypto/rand"
	"crypto/subtle"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

// overlap lets every API server see a new path before the old one closes.
const overlap = time.Minute

// A Table knows which paths are open. It is safe for concurrent use.
type Table struct {
	replica  string
	clock    clock.PassiveClock
	tokens   atomic.Pointer[tokens]
	question atomic.Pointer[Token]
}

type tokens struct {
	current, previous Token
	previousUntil     time.Time
}

// NewTable returns a table with no path open.
func NewTable(clock clock.PassiveClock) *Table {
	t := &Table{replica: strings.ToLower(rand.Text()), clock: clock}
	t.tokens.Store(&tokens{})
	return t
}

// Replica identifies this process.
func (t *Table) Replica() string { return t.replica }

// Open opens the paths of a token. Those of the one before stay open for a minute.
func (t *Table) Open(token Token) {
	if old := t.tokens.Load(); old.current != token {
		t.tokens.Store(&tokens{current: token, previous: old.current, previousUntil: t.clock.Now().Add(overlap)})
	}
}

// OpenQuestions opens the path of questions, and closes the one before.
func (t *Table) OpenQuestions(token Token) { t.question.Store(&token) }

// IsQuestion reports whether a path is the open one for questions.
func (t *Table) IsQuestion(path string) bool {
	token := t.question.Load()
	return token != nil && subtle.ConstantTimeCompare([]byte(path), []byte(token.QuestionPath())) == 1
}

// Resolve reports whether a path is open. For a probe, it returns the
// registration that the path names.
func (t *Table) Resolve(path string) (registration string, ok bool) {
	if token, ok := strings.CutPrefix(path, limitPrefix); ok {
		return "", t.isOpen(token)
	}
	rest, ok := strings.CutPrefix(path, probePrefix)
	token, registration, _ := strings.Cut(rest, "/")
	return registration, ok && registration != "" && t.isOpen(token)
}

func (t *Table) isOpen(token string) bool {
	is := func(open Token) bool {
		return open != "" && subtle.ConstantTimeCompare([]byte(token), []byte(open)) == 1
	}
	open := t.tokens.Load()
	return is(open.current) || is(open.previous) && t.clock.Now().Before(open.previousUntil)
}
