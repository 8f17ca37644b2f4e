// Package diagnosis says what keeps a policy from doing what it says, and how
// to mend it. It works on facts that its caller has gathered, and does no I/O.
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

// An examination is of one policy, in one cluster.
type examination struct {
	policy     *policy.Policy
	exemptions *exemption.Table
	catalog    *Catalog
}

// Diagnose examines a policy that the API server is known to send writes for.
// The message of a policy that is Ready names a part of it that does nothing, if there is one.
func Diagnose(p *policy.Policy, exemptions *exemption.Table, catalog *Catalog) Finding {
	if p.Spec.IncludeProtected {
		exemptions = exemptions.ForIncludeProtected()
	}
	e := &examination{p, exemptions, catalog}
	for _, check := range []func() (Finding, bool){e.hasExpired, e.isInvalid, e.isInProtectedNamespace, e.namesNoWriter, e.namesUnknownResource, e.hasOnlyDeadRules} {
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
	if dead, _ := e.deadRule(); dead != "" {
		ready.Message += " " + dead
	} else if typo := e.harmlessTypo(); typo != "" {
		ready.Message += " " + typo
	}
	return ready
}

func neverMatches(message string) Finding { return Finding{v1alpha1.ReasonNeverMatches, message} }

func (e *examination) hasExpired() (Finding, bool) { return Expiry(e.policy) }

// Expiry returns the finding on a policy that has expired. No other matters then.
func Expiry(p *policy.Policy) (Finding, bool) {
	if !errors.Is(p.Err, policy.ErrExpired) {
		return Finding{}, false
	}
	return Finding{v1alpha1.ReasonExpired, "The policy expired at " + p.Spec.ExpiresAt.UTC().Format(time.RFC3339) + ", and does nothing. You can delete it."}, true
}

func (e *examination) isInvalid() (Finding, bool) {
	if e.policy.Err == nil {
		return Finding{}, false
	}
	return Finding{v1alpha1.ReasonInvalid, fmt.Sprintf(
		"The policy is not enforced, because this version of Sluice cannot compile it: %.500s. "+
			"If it was written for a newer Sluice, upgrade Sluice. Otherwise correct the policy.", e.policy.Err)}, true
}

func (e *examination) isInProtectedNamespace() (Finding, bool) {
	namespace := e.policy.OnlyNamespace()
	reason := e.exemptions.ForNamespace(namespace)
	return neverMatches(fmt.Sprintf("Namespace %s is never limited, because %s. Move the policy, or change that value.", namespace, reason)), reason != ""
}
