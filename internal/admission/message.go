package admission

import (
	"strconv"
	"strings"
	"time"

	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/pacing"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// maxPrintedUser is the longest name that a message prints whole, in a command.
const maxPrintedUser = 1024

// Message tells a throttled client which budget ran out, and what to do. A command
// comes last, so that it can be pasted up to the end of the line.
func (c *Charge) Message() string {
	text := c.Policy.String() + ": "
	switch {
	case c.storage != nil:
		text += c.storageMessage()
	case c.kept != nil:
		text += display.Name(c.kept.User) + " is locked out, so it may not change a lockout, a policy that has one, or a grant; a person can"
	default:
		text += c.cause() + policy.DescribeOverride(c.Override) + "; " + c.advice()
	}
	if c.Policy.Message != "" {
		text += ". " + c.Policy.Message
	}
	if c.needsGrant() {
		text = strings.TrimSuffix(text, ".") + ". If this is planned work, an operator can allow it with: " + c.grantCommand()
	}
	return text
}

// isTooCostly reports whether a delete costs more than its whole budget.
func (c *Charge) isTooCostly() bool {
	return c.Policy.InLosses() && !c.LockedOut && !c.isBan() && c.Verdict.Wait == limiter.Never
}

func (c *Charge) cause() string {
	who := c.Budget.Describe(c.Policy)
	switch {
	case c.Policy.IsFreeze && c.isBan():
		return who + " is frozen"
	case !c.Policy.InLosses():
		return who + " is over " + c.Rate()
	case c.Price.Unknown && !c.LockedOut:
		return "this delete cannot be priced, because " + c.Price.Why
	case c.isTooCostly():
		return "this delete would destroy more than the whole budget of " + who + " allows, because " + c.Price.Why
	case c.isBan():
		return who + " may delete nothing that is older than " + display.Duration(c.Policy.OlderThan)
	case c.deleted == "":
		return who + " has deleted as much as the policy allows of what is older than " + display.Duration(c.Policy.OlderThan)
	}
	return who + " has deleted " + c.deleted + " that were older than " + display.Duration(c.Policy.OlderThan)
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
		return "the budget is shut until an operator reopens it"
	case c.LockedOut && wait != limiter.Never:
		return "the budget is shut, so retry in " + display.Duration(pacing.WholeSeconds(wait))
	case wait == limiter.Never && c.isBan() && p.Spec.ExpiresAt != nil && p.IsFreeze:
		return "the freeze ends at " + p.Spec.ExpiresAt.UTC().Format(time.RFC3339)
	case wait == limiter.Never && c.isBan() && p.Spec.ExpiresAt != nil:
		return "the policy ends at " + p.Spec.ExpiresAt.UTC().Format(time.RFC3339)
	case wait == limiter.Never && !c.isBan() && p.InBytes():
		return "this object of " + strconv.Itoa(c.paid+c.Cost) + " KiB is larger than the whole budget, so waiting will not help"
	case wait == limiter.Never:
		return "waiting will not help"
	case p.Spec.ExpiresAt != nil:
		return "retry in " + display.Duration(pacing.WholeSeconds(wait)) + ", or once the policy ends at " + p.Spec.ExpiresAt.UTC().Format(time.RFC3339)
	}
	return "retry in " + display.Duration(pacing.WholeSeconds(wait))
}

func (c *Charge) needsGrant() bool {
	return c.Policy.Enforces() && c.kept == nil && (c.LockedOut || c.isTooCostly()) && len(c.write.User) <= maxPrintedUser
}

// grantCommand returns the command that lets the writer finish, and ends its lockouts. A budget of a
// namespace needs a grant for all of its writers, because a deletion there passes through several.
func (c *Charge) grantCommand() string {
	// A grant for the garbage collector would be for every owner's cascade, and a * in a grant stands for other names.
	if c.LockedOut && (c.Budget.Value(policy.PartOwnerUID) != "" && policy.IsCollector(c.write.User) || strings.Contains(c.write.User, policy.Wildcard)) {
		return "kubectl delete sll " + c.lockout
	}
	whom, namespace := "--user "+display.ShellWord(c.write.User), c.Budget.Value(policy.PartNamespace)
	if home, name, ok := policy.ServiceAccount(c.write.User); ok {
		whom = "--serviceaccount " + display.ShellWord(home+":"+name)
	}
	if namespace != "" && c.Budget.Value(policy.PartUser) == "" {
		whom = "-n " + namespace
	} else if namespace != "" && policy.IsWorkloadController(c.write.User) {
		whom += " -n " + namespace
	}
	return "sluice grant " + whom + " --for 1h --reason 'Planned work'"
}
