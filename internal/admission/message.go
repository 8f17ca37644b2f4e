package admission

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/pacing"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// Message tells a throttled client which budget ran out, and what to do.
func (c *Charge) Message() string {
	text := c.Policy.String() + ": "
	if c.storage != nil {
		text += c.storageMessage()
	} else {
		text += c.Budget.Describe(c.Policy) + " is over " + c.Rate() + policy.DescribeOverride(c.Override) + "; " + c.advice()
	}
	if c.Policy.Message != "" {
		text += ". " + c.Policy.Message
	}
	return text
}

func (c *Charge) advice() string {
	p, wait := c.Policy, c.Verdict.Wait
	switch {
	case !p.Enforces() && c.LockedOut:
		return "in Enforce mode this budget would be shut"
	case !p.Enforces() && c.Limit.Algorithm == limiter.LeakyBucket:
		return "in Enforce mode this client would be slowed down or refused"
	case !p.Enforces():
		return "this write would be refused in Enforce mode"
	case c.LockedOut && p.Lockout == limiter.Never:
		return "the budget is shut until an operator reopens it with: " + c.resetCommand()
	case c.LockedOut && wait != limiter.Never:
		return "the budget is shut, so retry in " + display.Duration(pacing.WholeSeconds(wait)) + ", or have an operator reopen it with: " + c.resetCommand()
	case wait == limiter.Never && c.Limit.Requests == 0 && p.Spec.ExpiresAt != nil:
		return "the policy ends at " + p.Spec.ExpiresAt.UTC().Format(time.RFC3339)
	case wait == limiter.Never && c.Limit.Requests > 0:
		return "this object of " + strconv.Itoa(c.paid+c.Cost) + " KiB is larger than the whole budget, so waiting will not help"
	case wait == limiter.Never:
		return "waiting will not help"
	case p.Spec.ExpiresAt != nil:
		return "retry in " + display.Duration(pacing.WholeSeconds(wait)) + ", or once the policy ends at " + p.Spec.ExpiresAt.UTC().Format(time.RFC3339)
	}
	return "retry in " + display.Duration(pacing.WholeSeconds(wait))
}

// resetCommand returns the command that ends the lockout.
func (c *Charge) resetCommand() string {
	command := "sluice reset cslp/" + c.Policy.Name
	namespace, user := c.Budget.Value(policy.PartNamespace), c.Budget.Value(policy.PartUser)
	if namespace == "" && user == "" && !slices.Contains(c.Policy.Spec.Per, v1alpha1.PerPolicy) {
		// A reset cannot name a label or an object, but it ends the lockout of each budget that its writers use.
		namespace, user = c.write.TargetNamespace(), c.write.User
	}
	switch {
	case namespace != "":
		return command + " -n " + namespace
	case user != "" && !strings.ContainsFunc(user, isUnsafeInShell):
		return command + " --user " + display.Shorten(user)
	}
	return command + " --all"
}

func isUnsafeInShell(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(":@._-/", r)
}
