package controllers

import (
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
)

// State is what each stage has last published. The zero value is ready, and is safe for concurrent use.
type State struct {
	compiled   atomic.Pointer[compiled]
	pathsKnown atomic.Bool
	registered atomic.Pointer[registered]
	conditions atomic.Pointer[map[types.UID]health.Conditions]
}

// compiled is the compiler's result.
type compiled struct {
	policies   *policy.Snapshot
	exemptions *exemption.Table
	objects    map[types.UID]objectFacts // of the policies and the grants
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

// Conditions returns those that a policy should have. They are zero until it has been checked.
func (s *State) Conditions(p *policy.Policy) health.Conditions {
	if all := s.conditions.Load(); all != nil && (*all)[p.UID].Generation == p.Generation {
		return (*all)[p.UID]
	}
	return health.Conditions{}
}
