// Package webhookpath is what the registration and the handler agree on: the
// webhook's secret paths, and the answer to a probe.
//
// The API server does not authenticate itself to a webhook, so any pod could
// post reviews in another's name. Tenants cannot read the webhook
// configuration, so a token in its path keeps them out.
//
// A Router is safe for concurrent use, and takes no lock.
package webhookpath

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	limitPrefix    = "/limit/"
	probePrefix    = "/probe/"
	questionPrefix = "/question/"
	lockoutPrefix  = "/lockout/"

	minTokenLength = 26 // 128 bits in base32
)

// A Token is the secret in the paths. It must appear in no log or message.
type Token string

// NewToken returns a random token.
func NewToken() Token { return Token(strings.ToLower(rand.Text())) }

// TokenIn returns the token in the limiting webhook's path, or "" if it has no sound one.
func TokenIn(path string) Token { return tokenAfter(limitPrefix, path) }

func tokenAfter(prefix, path string) Token {
	if token, ok := strings.CutPrefix(path, prefix); ok && len(token) >= minTokenLength && !strings.Contains(token, "/") {
		return Token(token)
	}
	return ""
}

// Digest tells tokens apart, and is safe to show.
func (t Token) Digest() string {
	sum := sha256.Sum256([]byte(t))
	return hex.EncodeToString(sum[:4])
}

// LimitPath returns the path of the limiting webhook.
func (t Token) LimitPath() string { return limitPrefix + string(t) }

// LockoutPath returns the path of the entry that fails closed. A failed call shows it to the
// client, so it has only a hash of the token, with which nothing can be charged.
func (t Token) LockoutPath() string {
	sum := sha256.Sum256([]byte(lockoutPrefix + t))
	return lockoutPrefix + hex.EncodeToString(sum[:16])
}

// QuestionTokenIn is TokenIn for the path of questions. That path has a token of its
// own, because a call that fails closed shows the limiting webhook's to the client.
func QuestionTokenIn(path string) Token { return tokenAfter(questionPrefix, path) }

// QuestionPath returns the path of the webhook that answers questions.
func (t Token) QuestionPath() string { return questionPrefix + string(t) }

// ProbePath returns the path of the probe. It names the rest of the
// registration, so a call to it shows which one the API server has loaded.
func (t Token) ProbePath(registration string) string {
	return probePrefix + string(t) + "/" + registration
}

// Redact hides every token in a message from the API server, which quotes the
// URL of a call that failed. The API server may still hold an older token.
func Redact(message string) string {
	before, after, found := strings.Cut(message, probePrefix)
	if !found {
		return message
	}
	return before + probePrefix + "..." + Redact(strings.TrimLeft(after, "abcdefghijklmnopqrstuvwxyz0123456789-./"))
}
