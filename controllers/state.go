package controllers

import (
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/storageguard"
)

// State is what each stage has last published. The zero value is ready, and is safe for concurrent use.
type State struct {
	compiled   atomic.Pointer[compiled]
	pathsKnown atomic.Bool
	registered atomic.Pointer[registered]
	checked    atomic.Pointer[checks]
}

// compiled is the compiler's result.
type compiled struct {
	policies   *policy.Snapshot
	exemptions *exemption.Table
	objects    map[types.UID]objectFacts // of the policies, the grants and the storage guard
	guard      guardFacts

	// lockouts are all the stored ones, and lockoutCondition takes in those that must hold while Sluice is down.
	lockouts         []*lockout.Lockout
	lockoutCondition string
}

// guardFacts are what the compiled storage guard does not say.
type guardFacts struct {
	quota       int64
	quotaSource string
	stored      *storageguard.Report // from its status
}

// objectFacts are what a compiled policy or grant does not say of its object.
type objectFacts struct {
	generation int64
	created    time.Time
	change     health.Change
}

// registered has the policies whose writes the API servers were last seen to send.
type registered struct {
	policies *policy.Snapshot
	filters  *diagnosis.Filters
}

// checked is the checker's result for one policy.
type checked struct {
	facts      health.PolicyFacts
	conditions health.Conditions // without the faults of this policy alone
}

type checks map[types.UID]*checked

// of returns the zero result for a generation that has not been checked.
func (all *checks) of(p *policy.Policy) *checked {
	if c := ptr.Deref(all, nil)[p.UID]; c != nil && c.facts.Policy.Generation == p.Generation {
		return c
	}
	return &checked{}
}

// Policies returns the policies in force, or nil before they are loaded.
func (s *State) Policies() *policy.Snapshot {
	if c := s.compiled.Load(); c != nil {
		return c.policies
	}
	return nil
}

// Exemptions returns what is never limited. Call it only once there are Policies.
func (s *State) Exemptions() *exemption.Table { return s.compiled.Load().exemptions }

// Loaded reports whether the handler has its policies and knows its paths.
func (s *State) Loaded() bool { return s.pathsKnown.Load() }

// Ready returns what a policy's Ready condition should say. It is zero until that is known.
func (s *State) Ready(p *policy.Policy) diagnosis.Finding {
	return s.checked.Load().of(p).conditions.Ready
}
