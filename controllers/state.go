package controllers

import (
	"sync/atomic"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
)

// State is what the controllers have found so far. It is safe for concurrent use.
type State struct {
	policies   atomic.Pointer[policy.Snapshot]
	pathsKnown atomic.Bool
	outcome    atomic.Pointer[outcome]
}

// Policies returns the policies in force, or nil before they are loaded.
func (s *State) Policies() *policy.Snapshot { return s.policies.Load() }

// Loaded reports whether the handler has its policies and knows its paths.
func (s *State) Loaded() bool { return s.pathsKnown.Load() }

// Reachable reports whether the API server was last seen to call the webhook.
func (s *State) Reachable() bool {
	o := s.outcome.Load()
	return o != nil && o.problem == nil
}

// An outcome is what became of registering a snapshot.
type outcome struct {
	policies   *policy.Snapshot
	exemptions *exemption.Table
	problem    *problem           // nil if the API server calls the webhook
	filters    *diagnosis.Filters // nil if there is a problem
	caveat     string             // which API servers were probed, if not all
}

func (o *outcome) reason() string {
	if o.problem == nil {
		return v1alpha1.ReasonActive
	}
	return o.problem.Reason
}

// A problem makes every policy Ready=False. Its message gives the remedy.
type problem diagnosis.Finding

func (p *problem) Error() string { return p.Message }
