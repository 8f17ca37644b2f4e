// Package health is how the replicas know of each other, and what makes a policy's
// conditions.
//
// Each replica publishes one Record of typed facts about itself. A View is the records
// of all replicas that are running, and pure functions of a View give the conditions.
// There is no leader: every replica has the same records, so all want the same status.
// Sentences are made last, in words.go, and no decision depends on one.
//
// Replicas guards its records with one mutex, and never holds it during a call to the
// API server. A View is immutable.
package health

import (
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
)

// A Record is what one replica, which is one process, says about itself. It is stored
// as JSON, and later versions read it.
type Record struct {
	ID string `json:"-"`
	// Pod is the name of the replica's pod, if it runs in one.
	Pod     string    `json:"pod,omitempty"`
	Started time.Time `json:"started"`
	// Heartbeat is when the replica last wrote the record.
	Heartbeat time.Time `json:"heartbeat"`

	// Ready is when the replica first passed its readiness check.
	Ready    time.Time `json:"ready,omitzero"`
	Draining bool      `json:"draining,omitempty"`
	// Stopped is set by the last write of a replica that has shut down.
	Stopped bool `json:"stopped,omitempty"`

	// Loaded is nil until the replica has its policies.
	Loaded *Versions `json:"loaded,omitempty"`
	// Token is a digest of the secret path at which the replica answers.
	Token Dated `json:"token,omitzero"`
	// Probe is the outcome of its last check of the registration.
	Probe *Probe `json:"probe,omitempty"`

	Store Store `json:"store"`
	// Storage is the state of its storage guard, if it has one.
	Storage v1alpha1.StorageState `json:"storage,omitempty"`

	// A replica takes over the rest from those that have ended.

	// Epoch names the counts that are in use. It changes when they are lost.
	Epoch      Dated      `json:"epoch,omitzero"`
	FailedOpen FailedOpen `json:"failedOpen,omitzero"`
	Faults     []Fault    `json:"faults,omitempty"`
}

// Versions has the highest resourceVersion among the objects of each kind. A watch
// delivers changes in order, so a replica that has a version has every change up to it.
type Versions struct {
	Policies        uint64 `json:"policies,omitempty"`
	ClusterPolicies uint64 `json:"clusterPolicies,omitempty"`
	Grants          uint64 `json:"grants,omitempty"`
	Guards          uint64 `json:"guards,omitempty"`
}

// Max returns the higher version of each kind.
func (v Versions) Max(other Versions) Versions {
	return Versions{max(v.Policies, other.Policies), max(v.ClusterPolicies, other.ClusterPolicies), max(v.Grants, other.Grants), max(v.Guards, other.Guards)}
}

// Includes reports whether v has every change that other has.
func (v Versions) Includes(other Versions) bool { return v.Max(other) == v }

// Dated is a value, and since when it has held.
type Dated struct {
	Value string    `json:"value"`
	Since time.Time `json:"since"`
}

// Set changes the value, and keeps the time if it is the same.
func (d *Dated) Set(value string, now time.Time) {
	if d.Value != value {
		*d = Dated{value, now}
	}
}

// A Store says where a replica keeps its counts.
type Store struct {
	Shared     bool `json:"shared,omitempty"`
	Checkpoint bool `json:"checkpoint,omitempty"`
	// Restored is when the checkpoint that the replica started from was saved.
	Restored time.Time `json:"restored,omitzero"`
}

// FailedOpen is a reading of the API servers' counts of the calls that Sluice did not answer.
type FailedOpen struct {
	At time.Time `json:"at,omitzero"`
	// Calls goes by the Unix millisecond at which each API server started. It is nil
	// before the first reading, and is replaced but never changed.
	Calls map[int64]int64 `json:"calls,omitzero"`
}

// A Probe is the outcome of checking that the API servers call the webhook.
type Probe struct {
	// Failure is empty if they do. Coverage then says through how many that was seen.
	Failure  ProbeFailure        `json:"failure,omitempty"`
	Coverage apiservers.Coverage `json:"coverage,omitzero"`
	// Server is the address of the API server with the failure, if there are several.
	Server string `json:"server,omitempty"`
	// Detail is the first error that came with the failure.
	Detail string `json:"detail,omitempty"`
}

// A ProbeFailure is a reason why no policy is Ready.
type ProbeFailure string

// The failures.
const (
	ConfigurationMissing    ProbeFailure = "configurationMissing"
	ConfigurationUnwritable ProbeFailure = "configurationUnwritable"
	EntriesDiffer           ProbeFailure = "entriesDiffer"
	ProbeRefused            ProbeFailure = "probeRefused"
	NotCalled               ProbeFailure = "notCalled"
	CallFailed              ProbeFailure = "callFailed"
	RegistrationStale       ProbeFailure = "registrationStale"
)

// name is what an operator can find the replica by.
func (r *Record) name() string {
	if r.Pod != "" {
		return r.Pod
	}
	return r.ID
}

// inherit takes over whatever another record knows better.
func (r *Record) inherit(other *Record) {
	if other.Epoch.Since.After(r.Epoch.Since) {
		r.Epoch = other.Epoch
	}
	if r.FailedOpen.Calls == nil || other.FailedOpen.At.After(r.FailedOpen.At) {
		r.FailedOpen = other.FailedOpen
	}
}
