package controllers

import (
	"cmp"
	"encoding/json"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/registration"
)

// decodeLockouts returns them by name, and decodes each version only once. One that
// is damaged gets an empty spec, so it locks nobody out and is soon deleted.
func decodeLockouts(objects []rawpolicy.RateLimitLockout, known []*lockout.Lockout) (all []*lockout.Lockout) {
	byName := func(l *lockout.Lockout, name string) int { return cmp.Compare(l.Name, name) }
	for i := range objects {
		object := &objects[i]
		if object.DeletionTimestamp != nil {
			continue // somebody's finalizer must not keep a lockout in force
		}
		if at, ok := slices.BinarySearchFunc(known, object.Name, byName); ok && known[at].UID == object.UID && known[at].ResourceVersion == object.ResourceVersion {
			all = append(all, known[at])
			continue
		}
		l := &lockout.Lockout{Name: object.Name, UID: object.UID, ResourceVersion: object.ResourceVersion}
		if json.Unmarshal(object.Spec, &l.LockoutSpec) != nil {
			l.LockoutSpec = v1alpha1.LockoutSpec{}
		}
		all = append(all, l)
	}
	slices.SortFunc(all, func(a, b *lockout.Lockout) int { return byName(a, b.Name) })
	return all
}

// lockoutCondition goes only by the stored lockouts, so that all replicas want the same.
func (c *compiler) lockoutCondition(next *compiled) string {
	var held []registration.Held
	for _, p := range next.policies.Over("") {
		for _, l := range c.Lockouts.InForce(p, c.Clock.Now()) {
			if l.UID != "" && registration.MustHold(p) {
				held = append(held, registration.Held{Policy: p, Lockout: l})
			}
		}
	}
	condition, leftOut := registration.LockoutCondition(held, next.exemptions)
	for _, h := range leftOut {
		c.Stats.NoteFault(h.Policy, health.LockoutNotHeld)
	}
	return condition
}
