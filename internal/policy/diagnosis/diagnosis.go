// Package diagnosis says what keeps a policy from doing what it says, and how
// to mend it. It works on facts that its caller has gathered, and does no I/O.
//
// Locking: there is none. It keeps no state, and a Catalog is immutable.
package diagnosis

import (
	"errors"
	"fmt"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
)

// A Finding is the reason and the message of a policy's Ready condition.
type Finding struct {
	Reason, Message string
}

// Ready reports whether the policy is in force.
func (f Finding) Ready() bool { return f.Reason == v1alpha1.ReasonActive }

// A policyChecker holds a policy, and the facts of its cluster that the checks need.
type policyChecker struct {
	policy     *policy.Policy
	exemptions *exemption.Table
	catalog    *Catalog
}

// Diagnose examines a policy that the API server is known to send writes for.
// The message of a policy that is Ready names a part of it that does nothing, if there is one.
func Diagnose(p *policy.Policy, exemptions *exemption.Table, catalog *Catalog) Finding {
	if p.Guard != nil && p.Err == nil {
		return Finding{v1alpha1.ReasonActive, "The guard sees the writes that it can refuse."}
	}
	if p.Spec.IncludeProtected {
		exemptions = exemptions.ForIncludeProtected()
	}
	c := &policyChecker{p, exemptions, catalog}
	for _, check := range []func() (Finding, bool){c.hasExpired, c.isInvalid, c.isInProtectedNamespace, c.namesNoWriter, c.namesUnknownResource, c.noRuleCanMatch} {
		if finding, found := check(); found {
			return finding
		}
	}
	ready := Finding{v1alpha1.ReasonActive, "Matching writes are counted."}
	if state := p.BrakeState(); state == v1alpha1.BrakeStandby {
		ready.Message += " The policy acts as in mode Audit until etcd's database is over " + p.Spec.EnforceWhen.StorageAbove + "."
	} else if state == v1alpha1.BrakeEngaged {
		ready.Message += " etcd's database has passed " + p.Spec.EnforceWhen.StorageAbove + ", so the policy acts in its own mode until that is below 90% of it."
	}
	if unmatchable, _ := c.unmatchableRule(); unmatchable != "" {
		ready.Message += " " + unmatchable
	} else if typo := c.harmlessTypo(); typo != "" {
		ready.Message += " " + typo
	}
	return ready
}

func neverMatches(message string) Finding { return Finding{v1alpha1.ReasonNeverMatches, message} }

func (c *policyChecker) hasExpired() (Finding, bool) { return Expiry(c.policy) }

// Expiry returns the finding on a policy that has expired, which overrides every other finding.
func Expiry(p *policy.Policy) (Finding, bool) {
	if !errors.Is(p.Err, policy.ErrExpired) {
		return Finding{}, false
	}
	return Finding{v1alpha1.ReasonExpired, "The policy expired at " + p.Spec.ExpiresAt.UTC().Format(time.RFC3339) + ", and does nothing. You can delete it."}, true
}

func (c *policyChecker) isInvalid() (Finding, bool) {
	if c.policy.Err == nil {
		return Finding{}, false
	}
	return Finding{v1alpha1.ReasonInvalid, fmt.Sprintf(
		"The policy is not enforced, because this version of Sluice cannot compile it: %.500s. "+
			"If it was written for a newer Sluice, upgrade Sluice. Otherwise correct the policy.", c.policy.Err)}, true
}

func (c *policyChecker) isInProtectedNamespace() (Finding, bool) {
	namespace := c.policy.OnlyNamespace()
	reason := c.exemptions.ForNamespace(namespace)
	return neverMatches(fmt.Sprintf("Namespace %s is never limited, because %s. Move the policy, or change that value.", namespace, reason)), reason != ""
}
