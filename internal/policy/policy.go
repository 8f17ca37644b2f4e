// Package policy compiles policies, and matches writes against them. It does no
// I/O and keeps no counts, so the webhook and the offline commands share it.
//
// Compile turns a spec into a Policy, and a Snapshot holds all policies with an index over
// them. For a Write, the index gives the candidates, Mismatch tests each, and Match names
// the budget that pays.
//
// Locking: there is none. A Policy, a Grant and a Snapshot are immutable, and a change
// makes a new one. A Write caches what is read from it, so only one goroutine may use it.
package policy

import (
	"bytes"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy/condition"
	"sluice.dev/sluice/limiter"
)

// A Policy is one generation of a policy of either kind, compiled. It is immutable.
type Policy struct {
	// Namespace is empty for a ClusterRateLimitPolicy.
	Namespace  string
	Name       string
	UID        types.UID
	Generation int64
	Spec       v1alpha1.PolicySpec

	// Err says why the policy cannot be enforced, for example because it was
	// written for a newer Sluice. Such a policy matches no write.
	Err error

	// IsFreeze marks a policy that sluice freeze has made.
	IsFreeze bool

	// Guard is set for the storage guard alone: see CompileGuard.
	Guard *Guard

	// State is set by WithState. Mode is that of the spec, unless the state changes it.
	State RuntimeState
	Mode  v1alpha1.Mode

	// Lockout is zero for none, and limiter.Never for UntilReset.
	Lockout time.Duration
	// OlderThan is the age from which an object counts, under a policy in Losses.
	OlderThan time.Duration
	// StorageAbove is in bytes, and zero for a policy without enforceWhen.
	StorageAbove int64
	// Message is the spec's, on one line that is safe to show.
	Message string

	// BucketGroup names the policy's buckets in a store. It changes with exactly
	// the edits that reset the counts. Shared stores keep it, so its form is fixed.
	BucketGroup string

	// MaxRetryAfter is nil if the policy leaves it to the installation.
	MaxRetryAfter *time.Duration

	// Predicates must all hold for the policy to apply to a write.
	Predicates []Predicate

	// Rules and ExcludedRules are resourceRules and excludeResourceRules, with their defaults.
	Rules, ExcludedRules []Rule

	// Subjects is empty if the policy applies to everyone.
	Subjects, ExcludedSubjects Subjects

	namespaceSelector, objectSelector labels.Selector // nil if not given

	conditions *condition.Set // nil if there is none

	source    []byte
	scale     int // the limiter's units in one of the policy's
	limit     limiter.Limit
	overrides []override
	per       []dimension
}

// UIDOf returns the UID of the policy that has a BucketGroup.
func UIDOf(bucketGroup string) types.UID {
	uid, _, _ := strings.Cut(bucketGroup, "/")
	return types.UID(uid)
}

// CompiledFrom reports whether the policy was compiled from this very spec.
func (p *Policy) CompiledFrom(spec []byte) bool { return bytes.Equal(p.source, spec) }

// Kind returns the kind of the policy's object.
func (p *Policy) Kind() string {
	if p.Guard != nil {
		return GuardKind
	} else if p.Namespace == "" {
		return "ClusterRateLimitPolicy"
	}
	return "RateLimitPolicy"
}

// Key returns namespace/name, or the bare name of a cluster policy.
func (p *Policy) Key() string {
	if p.Guard != nil {
		return GuardKind + "/" + p.Name
	} else if p.Namespace == "" {
		return p.Name
	}
	return p.Namespace + "/" + p.Name
}

func (p *Policy) String() string { return p.Kind() + " " + strings.TrimPrefix(p.Key(), GuardKind+"/") }

// Limit returns the limit outside the overrides, in the limiter's units.
func (p *Policy) Limit() limiter.Limit { return p.limit }

// Period returns spec.period.
func (p *Policy) Period() time.Duration { return p.limit.Period }

// IsBan reports whether the policy stops some writers altogether, as a freeze does. That
// is a cluster policy with subjects and a limit of 0.
func (p *Policy) IsBan() bool { return p.Namespace == "" && p.Spec.Limit == 0 && !p.Subjects.Empty() }

// Enforces reports whether the policy refuses what is over its limit.
func (p *Policy) Enforces() bool { return p.Mode == v1alpha1.ModeEnforce }
