package webhookpath

import (
	"crypto/subtle"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

// overlap lets every API server see a new path before the old one closes.
const overlap = time.Minute

// A Router knows which paths are open. It is safe for concurrent use.
type Router struct {
	clock    clock.PassiveClock
	tokens   atomic.Pointer[tokens]
	question atomic.Pointer[Token]
}

type tokens struct {
	current, previous Token
	previousUntil     time.Time
}

// NewRouter returns a router with no path open.
func NewRouter(clock clock.PassiveClock) *Router {
	r := &Router{clock: clock}
	r.tokens.Store(&tokens{})
	return r
}

// Open opens the paths of a token. Those of the one before stay open for a minute.
func (r *Router) Open(token Token) {
	if old := r.tokens.Load(); old.current != token {
		r.tokens.Store(&tokens{current: token, previous: old.current, previousUntil: r.clock.Now().Add(overlap)})
	}
}

// OpenQuestions opens the path of questions, and closes the one before.
func (r *Router) OpenQuestions(token Token) { r.question.Store(&token) }

// IsQuestion reports whether a path is the open one for questions.
func (r *Router) IsQuestion(path string) bool {
	token := r.question.Load()
	return token != nil && subtle.ConstantTimeCompare([]byte(path), []byte(token.QuestionPath())) == 1
}

// IsLockout reports whether a path is an open one for the entry that fails closed.
func (r *Router) IsLockout(path string) bool {
	return r.anyOpen(func(open Token) bool {
		return subtle.ConstantTimeCompare([]byte(path), []byte(open.LockoutPath())) == 1
	})
}

// Resolve reports whether a path is open. For a probe, it returns the
// registration that the path names.
func (r *Router) Resolve(path string) (registration string, ok bool) {
	if token, ok := strings.CutPrefix(path, limitPrefix); ok {
		return "", r.isOpen(token)
	}
	rest, ok := strings.CutPrefix(path, probePrefix)
	token, registration, _ := strings.Cut(rest, "/")
	return registration, ok && registration != "" && r.isOpen(token)
}

func (r *Router) isOpen(token string) bool {
	return r.anyOpen(func(open Token) bool { return subtle.ConstantTimeCompare([]byte(token), []byte(open)) == 1 })
}

func (r *Router) anyOpen(is func(Token) bool) bool {
	open := r.tokens.Load()
	return open.current != "" && is(open.current) || open.previous != "" && is(open.previous) && r.clock.Now().Before(open.previousUntil)
}
