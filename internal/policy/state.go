package policy

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"sluice.dev/sluice/api/v1alpha1"
)

// ErrExpired is the Err of a policy that is past its expiresAt.
var ErrExpired = errors.New("the policy has expired")

// RuntimeState is what changes a policy's effect while its spec stays the same.
type RuntimeState struct {
	Expired bool
	// Standby makes a policy with enforceWhen act as in mode Audit.
	Standby bool
	// Grants are those that pass their Check, with the newest first.
	Grants []*Grant
}

// WithState returns the policy as it acts in a state. That is p itself if the state is its own.
func (p *Policy) WithState(c RuntimeState) *Policy {
	if own := p.State; c.Expired == own.Expired && c.Standby == own.Standby && slices.Equal(c.Grants, own.Grants) {
		return p
	}
	changed := *p
	changed.State, changed.Mode = c, p.Spec.Mode
	if c.Standby {
		changed.Mode = v1alpha1.ModeAudit
	}
	if p.Err == nil || errors.Is(p.Err, ErrExpired) {
		changed.Err = nil
		if c.Expired {
			changed.Err = ErrExpired
		}
	}
	return &changed
}

// GrantsOn returns those of some grants that can have an effect on p, in the order for RuntimeState.
func GrantsOn(p *Policy, grants []*Grant) (on []*Grant) {
	for _, g := range grants {
		if g.IsOn(p) && p.Err == nil && g.Check(p) == nil {
			on = append(on, g)
		}
	}
	slices.SortFunc(on, func(a, b *Grant) int { return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name)) })
	return on
}

// ExpiredAt reports whether a time is past the policy's expiresAt.
func (p *Policy) ExpiredAt(now time.Time) bool { return hasPassed(p.Spec.ExpiresAt, now) }

// BelowThreshold reports whether a size of etcd's database is below the policy's enforceWhen,
// given whether it was below before. Once it is enforced, the database must
// shrink by a tenth, so that the policy does not flap.
func (p *Policy) BelowThreshold(size int64, before bool) bool {
	if before {
		return size <= p.StorageAbove
	}
	return size < p.StorageAbove/10*9
}

// BrakeState is empty for a policy without enforceWhen.
func (p *Policy) BrakeState() v1alpha1.BrakeState {
	switch {
	case p.StorageAbove == 0:
		return ""
	case p.State.Standby:
		return v1alpha1.BrakeStandby
	}
	return v1alpha1.BrakeEngaged
}

func (c *compiler) storageAbove(path *field.Path) int64 {
	when := c.policy.Spec.EnforceWhen
	if when == nil {
		return 0
	}
	size, err := resource.ParseQuantity(when.StorageAbove)
	if err != nil || size.Sign() <= 0 {
		c.fail(field.Invalid(path, when.StorageAbove, "write a size such as 6Gi"))
	}
	return size.Value()
}

// SparesAsBrake reports whether w may free space, and p is a storage brake that
// matches it only by the operation "*".
func (p *Policy) SparesAsBrake(w *Write) bool {
	if p.StorageAbove == 0 {
		return false
	}
	frees := w.Operation == v1alpha1.OperationDelete && !w.Rewrites() || w.Eviction != nil && !w.Eviction.Propagates
	return frees && !slices.ContainsFunc(p.Rules, func(r Rule) bool { return slices.Contains(r.Operations, w.Operation) && r.Limits(w) })
}
