// Package lockout keeps the budgets that are locked out.
//
// A lockout must hold on every replica, and outlive a restart, a full bucket table
// and a store that is flushed. So it is not a count. It takes effect here at once,
// and is then stored as a RateLimitLockout, from where every replica loads it.
//
// Locking: one mutex guards all lockouts, and another the recent deletes. Nothing takes the
// first while it holds the second. OnChange is called with the first held, and so must
// neither block nor call back. A Lockout is immutable.
package lockout

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// These are bounds of the CRD.
const (
	maxText   = 1024
	maxGroups = 64
	maxGrants = 256
)

// A Lockout is one RateLimitLockout.
type Lockout struct {
	Name string
	// UID and ResourceVersion are empty until it is stored.
	UID             types.UID
	ResourceVersion string
	v1alpha1.LockoutSpec

	// CarriedOver marks one that 0.2.0 has left in a policy's status, and that is not stored yet.
	CarriedOver bool
}

// newLockout returns the lockout that a write begins. It is of the budget that the write
// would have without a grant, so that it outlives one.
func newLockout(m *policy.Match, w *policy.Write) *Lockout {
	p, m := m.Policy, m.WithoutGrant()
	l := &Lockout{LockoutSpec: v1alpha1.LockoutSpec{
		Policy: p.Name, Budget: display.Shorten(m.Budget.Describe(p)), ID: idOf(p, m.Key), Parts: partsOf(m.Budget), Override: m.Override,
		Since: metav1.NewTime(w.At.Truncate(time.Second)), Predicted: !p.Enforces(), User: w.User, Namespace: w.TargetNamespace(),
	}}
	if l.Name = nameOf(p.Name, l.ID); len(l.User) > maxText {
		l.User = display.Shorten(l.User)
	}
	for _, group := range w.Groups {
		if len(group) <= display.MaxName && len(l.Groups) < maxGroups {
			l.Groups = append(l.Groups, group)
		}
	}
	for _, g := range p.State.Grants {
		if !g.Spec.Reset && g.Covers(w) && len(l.Grants) < maxGrants {
			l.Grants = append(l.Grants, g.UID)
		}
	}
	return l
}

// FromStatus returns the lockout in an entry of a policy's status. An entry names only the
// user and the namespace, so the parts are known only if the budget follows from those.
func FromStatus(p *policy.Policy, entry *v1alpha1.Lockout) *Lockout {
	l := &Lockout{CarriedOver: true, LockoutSpec: v1alpha1.LockoutSpec{
		Policy: p.Name, Budget: entry.Budget, ID: entry.ID, Override: entry.Override,
		Since: entry.Since, Predicted: entry.Predicted, User: entry.User, Namespace: entry.Namespace,
	}}
	m := p.Match(l.write(l.Since.Time), policy.BareNamespace)
	override := l.Override
	for _, g := range p.State.Grants {
		if !g.Spec.Reset && !g.Created.After(l.Since.Time) && len(l.Grants) < maxGrants {
			l.Grants = append(l.Grants, g.UID)
		}
		if override == policy.GrantPrefix+g.Name {
			override = policy.GrantPrefix + string(g.UID)
		}
	}
	if l.ID == idOf(p, policy.KeyOf(override, m.Budget)) {
		if l.Parts = partsOf(m.Budget); override != l.Override { // 0.2.0 locked out the grant's own budget
			l.ID, l.Override = idOf(p, m.WithoutGrant().Key), m.WithoutGrant().Override
		}
	}
	l.Name = nameOf(p.Name, l.ID)
	return l
}

// Entry returns the lockout as its policy's status lists it.
func (l *Lockout) Entry() v1alpha1.Lockout {
	entry := v1alpha1.Lockout{
		ID: l.ID, Budget: l.Budget, Override: l.Override, User: display.Shorten(l.User), Namespace: l.Namespace, Since: l.Since, Predicted: l.Predicted,
	}
	if l.UID != "" {
		entry.Name = l.Name
	}
	return entry
}

// idOf returns a hash of the policy's per, followed by a hash of the budget. So a lockout
// outlives every edit except a change of per, after which its budget no longer exists.
func idOf(p *policy.Policy, key string) string {
	sum := sha256.Sum256([]byte(key))
	return scopeOf(p) + hex.EncodeToString(sum[:16])
}

func scopeOf(p *policy.Policy) string {
	sum := sha256.Sum256(fmt.Append(nil, slices.Sorted(slices.Values(p.Spec.Per))))
	return hex.EncodeToString(sum[:4]) + "-"
}

// nameOf is the same on every replica, so two that begin a lockout at once store only one.
func nameOf(policyName, id string) string {
	sum := sha256.Sum256([]byte(policyName + " " + id))
	return strings.TrimRight(policyName[:min(len(policyName), 200)], ".-") + "-" + hex.EncodeToString(sum[:8])
}

func partsOf(b policy.Budget) map[string]string {
	var parts map[string]string
	for _, part := range b {
		if len(part.Value) > maxText {
			return nil
		} else if parts == nil {
			parts = map[string]string{}
		}
		parts[string(part.Kind)] = part.Value
	}
	return parts
}

// isGenuine reports whether Sluice could have written a stored lockout. Any other locks nobody out.
func (l *Lockout) isGenuine(now time.Time) bool {
	const clockError = 24 * time.Hour
	return l.Name == nameOf(l.Policy, l.ID) && l.Since.Sub(now) < clockError && l.User == cmp.Or(l.Parts[string(policy.PartUser)], l.User)
}

// BudgetUnder returns the budget that is locked out. It reports false if the parts are
// missing or have been tampered with, and the lockout then goes by its ID alone.
func (l *Lockout) BudgetUnder(p *policy.Policy) (b policy.Budget, ok bool) {
	for kind, value := range l.Parts {
		b = append(b, policy.Part{Kind: policy.PartKind(kind), Value: value})
	}
	return b, l.ID == idOf(p, policy.KeyOf(l.Override, b))
}

// BudgetNamespace returns the namespace that the budget is confined to, if it is.
func (l *Lockout) BudgetNamespace(p *policy.Policy) string {
	if l.Parts[string(policy.PartNamespace)] != "" || p.CountsBy(v1alpha1.PerNamespace) || p.CountsBy(v1alpha1.PerObject) {
		return l.Namespace
	}
	return ""
}

// tenant returns who answers for the lockout: a namespace, or else the user.
func (l *Lockout) tenant() string {
	home, _, _ := policy.ServiceAccount(l.User)
	return cmp.Or(l.Parts[string(policy.PartNamespace)], home, l.User)
}

// write returns what is known of the write that began the lockout, as if it were made at some time.
func (l *Lockout) write(at time.Time) *policy.Write {
	return &policy.Write{User: l.User, Groups: slices.Concat(l.Groups, policy.ImpliedGroups(l.User)), Namespace: l.Namespace, At: at}
}

// Remaining returns for how much longer the lockout holds under its policy as that is now.
func (l *Lockout) Remaining(p *policy.Policy, now time.Time) time.Duration {
	isEnd := func(g *policy.Grant) bool { return l.IsEndedBy(g, p, now) }
	switch {
	case p.Lockout == 0, p.ExpiredAt(now), l.Predicted && p.Enforces(), !p.HasOverride(l.Override), !strings.HasPrefix(l.ID, scopeOf(p)):
		return 0
	case slices.ContainsFunc(p.State.Grants, isEnd):
		return 0
	case p.Lockout == limiter.Never:
		return limiter.Never
	}
	// Since is rounded down to a second, and no lockout may be shorter than the policy says.
	return max(0, l.Since.Add(p.Lockout+time.Second).Sub(now))
}

// IsEndedBy reports whether a grant on the lockout's policy is newer, and covers the write that
// began it. A grant for some namespaces does not open a budget that also spans others.
func (l *Lockout) IsEndedBy(g *policy.Grant, p *policy.Policy, now time.Time) bool {
	if g.Spec.Reset {
		return l.Since.Time.Before(g.ResetTime) && !now.Before(g.ResetTime) && g.Covers(l.write(now))
	}
	return !slices.Contains(l.Grants, g.UID) && g.Covers(l.write(now)) && (len(g.Spec.Namespaces) == 0 || l.BudgetNamespace(p) != "")
}

// IsKeptFromEnding reports whether a user may not end a lockout while it has one. That is any
// service account but the garbage collector's, which deletes the lockouts of a deleted namespace.
func IsKeptFromEnding(user string) bool {
	_, _, isAccount := policy.ServiceAccount(user)
	return isAccount && !policy.IsCollector(user)
}
