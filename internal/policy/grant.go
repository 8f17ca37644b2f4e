package policy

import (
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/limiter"
)

// GrantPrefix comes before the name of a grant where it stands for an override. No override's name has a colon.
const GrantPrefix = "grant:"

// A Grant is one generation of a RateLimitGrant, compiled. It is immutable.
type Grant struct {
	Name       string
	UID        types.UID
	Generation int64
	Created    time.Time
	Spec       v1alpha1.GrantSpec
	// ResetTime is from the status. It is zero until a replica has chosen it.
	ResetTime time.Time
	// Err says why the grant can have no effect on any policy.
	Err error

	subjects Subjects
}

// CompileGrant is as strict as Compile.
func CompileGrant(meta *metav1.ObjectMeta, spec []byte, status *v1alpha1.GrantStatus) *Grant {
	g := &Grant{
		Name: meta.Name, UID: meta.UID, Generation: meta.Generation, Created: meta.CreationTimestamp.Time,
		ResetTime: ptr.Deref(status.ResetTime, metav1.Time{}).Time,
	}
	c, path := &compiler{policy: &Policy{}}, field.NewPath("spec")
	decode(c, path, spec, &g.Spec)
	g.subjects = c.subjects(path.Child("subjects"), g.Spec.Subjects)
	if g.Spec.Limit != nil && g.Spec.Reset {
		c.fail(field.Required(path.Child("limit"), "write either a limit, or reset: true"))
	}
	if !g.Spec.Reset && g.Spec.ExpiresAt == nil {
		c.fail(field.Required(path.Child("expiresAt"), "say when the grant ends"))
	}
	if !g.Spec.Reset && g.subjects.Empty() && len(g.Spec.Namespaces) == 0 {
		c.fail(field.Required(path.Child("subjects"), "say whom the grant is for"))
	}
	g.Err = c.policy.Err
	return g
}

// IsUnlimited reports whether the grant lifts its writers' limits altogether.
func (g *Grant) IsUnlimited() bool { return g.Spec.Limit == nil && !g.Spec.Reset }

// Subjects returns the grant's, which are empty if it is for every writer.
func (g *Grant) Subjects() Subjects { return g.subjects }

// IsOn reports whether the grant names a policy, or takes it in by naming none.
func (g *Grant) IsOn(p *Policy) bool {
	if g.PolicyKey() == "" {
		return p.Guard == nil && p.Namespace == "" && p.Spec.Limit > 0
	}
	return p.Guard == nil && g.Spec.Policy.Name == p.Name && g.Spec.Policy.Namespace == p.Namespace
}

// PolicyKey returns the Key of the policy that the grant names, or "" if it names none.
func (g *Grant) PolicyKey() string {
	return (&Policy{Namespace: g.Spec.Policy.Namespace, Name: g.Spec.Policy.Name}).Key()
}

// Covers reports whether the grant is for a write, at the time of that write.
func (g *Grant) Covers(w *Write) bool {
	return !hasPassed(g.Spec.ExpiresAt, w.At) && (g.subjects.Empty() || g.subjects.Name(w)) &&
		(len(g.Spec.Namespaces) == 0 || slices.Contains(g.Spec.Namespaces, w.TargetNamespace()))
}

// Check says why the grant can have no effect on a valid policy, if that is so.
func (g *Grant) Check(p *Policy) error {
	if g.Err != nil || g.Spec.Limit == nil {
		return g.Err
	}
	limit := g.LimitOn(p)
	switch {
	case limit.Burst > 0 && limit.Algorithm != limiter.TokenBucket && limit.Algorithm != limiter.LeakyBucket:
		return fmt.Errorf("the policy's algorithm, %s, has no burst", p.Spec.Algorithm)
	case p.Spec.Unit == v1alpha1.UnitMiB && max(limit.Requests, limit.Burst) > 976*p.scale:
		return errors.New("a limit or a burst can be 976 MiB at most")
	}
	return limiter.Validate([]limiter.Check{{Group: p.Key(), Limit: limit}}, 1)
}

// LimitOn returns the limit that a grant gives, if it has one.
func (g *Grant) LimitOn(p *Policy) limiter.Limit { return p.limitOf(*g.Spec.Limit, g.Spec.Burst) }

// MattersUntil returns the time after which the grant can be deleted with no
// effect, or zero if that is not known yet. The policies are those that it IsOn.
func (g *Grant) MattersUntil(policies []*Policy) time.Time {
	// A reset that is over stays for a while, so that people can see that it worked.
	const shown = 5 * time.Minute
	switch {
	case g.Spec.ExpiresAt != nil:
		return g.Spec.ExpiresAt.Time
	case g.ResetTime.IsZero():
		return time.Time{}
	case len(policies) == 0 || slices.ContainsFunc(policies, func(p *Policy) bool { return p.Err != nil }):
		return g.ResetTime.Add(24 * time.Hour)
	}
	// A store voids a budget only when it is next used, so the grant must outlast every bucket from before it.
	longest := shown
	for _, p := range policies {
		longest = max(longest, p.LongestRefill())
	}
	return g.ResetTime.Add(longest)
}

// LongestRefill returns the time after which any budget of a valid policy is full again.
func (p *Policy) LongestRefill() time.Duration {
	longest := p.limit.Period
	consider := func(l limiter.Limit) {
		if l.Requests > 0 {
			longest = max(longest, (l.Period/time.Duration(l.Requests)+1)*time.Duration(l.Burst))
		}
	}
	consider(p.limit)
	for i := range p.overrides {
		consider(p.overrides[i].limit)
	}
	for _, g := range p.State.Grants {
		if g.Spec.Limit != nil {
			consider(g.LimitOn(p))
		}
	}
	return longest
}

func hasPassed(t *metav1.Time, now time.Time) bool { return t != nil && !now.Before(t.Time) }
