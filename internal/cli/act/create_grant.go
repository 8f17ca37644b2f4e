package act

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/policy"
)

// A madeGrant is what a command has to report of its grant.
type madeGrant struct {
	// policy is nil for a grant on every cluster policy.
	policy *policy.Policy
	// lockouts says which ones the grant has ended, with a space first. It is empty if that is not known.
	lockouts string
}

func (m *madeGrant) under() string {
	if m.policy == nil {
		return "every cluster policy"
	}
	return m.policy.String()
}

// createGrant checks a grant against its policy, creates it, and waits until it is in force.
func createGrant(a *action, grant *v1alpha1.RateLimitGrant) (made madeGrant, err error) {
	if grant.Spec.Policy.Name != "" {
		if made.policy, err = fitToPolicy(a, grant); err != nil {
			return made, err
		}
	}
	if err := a.connect(); err != nil {
		return made, err
	}
	var before v1alpha1.RateLimitLockoutList
	listErr := a.client.List(a.ctx(), &before)
	for i := range grant.Spec.Subjects {
		if subject := &grant.Spec.Subjects[i]; !slices.ContainsFunc(before.Items, func(l v1alpha1.RateLimitLockout) bool { return l.Spec.User == writeBy(subject).User }) {
			warnIfUnseen(a, subject)
		}
	}

	if err := a.write(func() error { return a.client.Create(a.ctx(), grant) }); err != nil {
		return made, err
	}
	if err := a.awaitReady(grant, &grant.Status.Conditions); err != nil {
		return made, fmt.Errorf("the grant is stored, but %w; to remove it, run: kubectl delete slg/%s", err, grant.Name)
	}
	grant.TypeMeta = metav1.TypeMeta{APIVersion: apiVersion, Kind: "RateLimitGrant"}
	if listErr != nil {
		cli.Warn(a.command, "how many lockouts this ends is not known: "+listErr.Error())
	} else if ending := endedBy(a, compile(grant), before.Items); a.isDry() {
		made.lockouts = describeEnds("would end", ending)
	} else {
		made.lockouts = describeEnds("ended", awaitEnds(a, ending))
	}
	return made, nil
}

// fitToPolicy gives a grant its policy's burst if that is more than its own limit.
func fitToPolicy(a *action, grant *v1alpha1.RateLimitGrant) (*policy.Policy, error) {
	p, err := a.cluster.Policy(a.ctx(), client.ObjectKey{Namespace: grant.Spec.Policy.Namespace, Name: grant.Spec.Policy.Name})
	if err != nil {
		return nil, err
	}
	if limit := grant.Spec.Limit; limit != nil {
		if grant.Spec.Burst == nil && ptr.Deref(p.Spec.Burst, 0) > *limit {
			grant.Spec.Burst = p.Spec.Burst
		}
		if *limit < p.Spec.Limit {
			cli.Warn(a.command, fmt.Sprintf("the limit of %d is lower than the policy's own, which is %d, and a grant lowers no limit", *limit, p.Spec.Limit))
		}
	}
	if err := cmp.Or(p.Err, compile(grant).Check(p)); err != nil {
		return nil, fmt.Errorf("the grant would have no effect on %s: %w", p, err)
	}
	return p, nil
}

// endedBy returns the lockouts that a grant ends.
func endedBy(a *action, g *policy.Grant, lockouts []v1alpha1.RateLimitLockout) []v1alpha1.RateLimitLockout {
	if g.Spec.Reset && a.isDry() {
		g.ResetTime = time.Now() // Sluice sets this once the grant is stored
	}
	policies := map[string]*policy.Policy{}
	return slices.DeleteFunc(lockouts, func(l v1alpha1.RateLimitLockout) bool {
		p, ok := policies[l.Spec.Policy]
		if !ok {
			p, _ = a.cluster.Policy(a.ctx(), client.ObjectKey{Name: l.Spec.Policy}) // no grant is on a policy that is gone
			policies[l.Spec.Policy] = p
		}
		return p == nil || len(policy.GrantsOn(p, []*policy.Grant{g})) == 0 || !(&lockout.Lockout{LockoutSpec: l.Spec}).IsEndedBy(g, p, later(g.ResetTime, time.Now()))
	})
}

// awaitEnds waits until Sluice has deleted some lockouts, and returns those that it has.
func awaitEnds(a *action, ending []v1alpha1.RateLimitLockout) (ended []v1alpha1.RateLimitLockout) {
	err := wait.PollUntilContextTimeout(a.ctx(), 100*time.Millisecond, a.timeout, true, func(ctx context.Context) (bool, error) {
		stored := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: "RateLimitLockoutList"}}
		if err := a.client.List(ctx, &stored); err != nil {
			return false, err
		}
		ended = slices.DeleteFunc(slices.Clone(ending), func(l v1alpha1.RateLimitLockout) bool {
			return slices.ContainsFunc(stored.Items, func(s metav1.PartialObjectMetadata) bool { return l.UID == s.UID })
		})
		return len(ended) == len(ending), nil
	})
	if err != nil {
		cli.Warn(a.command, fmt.Sprintf("%d of the lockouts that this should end may still be there: %v", len(ending)-len(ended), err))
	}
	return ended
}

// describeEnds names each lockout, because a writer that several tenants share can have one for each.
func describeEnds(verb string, lockouts []v1alpha1.RateLimitLockout) string {
	lines := []string{fmt.Sprintf(" It %s %d lockouts.", verb, len(lockouts))}
	if len(lockouts) == 1 {
		lines[0] = " It " + verb + " 1 lockout."
	}
	for i := range lockouts {
		lines = append(lines, lockouts[i].Spec.Policy+": "+lockouts[i].Spec.Budget)
	}
	return strings.Join(lines, "\n  ")
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func compile(grant *v1alpha1.RateLimitGrant) *policy.Grant {
	spec, _ := json.Marshal(&grant.Spec) // a spec always encodes
	return policy.CompileGrant(&grant.ObjectMeta, spec, &grant.Status)
}
