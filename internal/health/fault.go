package health

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
)

// Retention is how long a fault is still shown after it is over.
const Retention = 5 * time.Minute

// A Cause is a reason of the Degraded condition, a slash, and a name.
type Cause string

// The causes that make a policy Degraded.
const (
	Unanswered         Cause = v1alpha1.ReasonWritesUncounted + "/"
	Unregistered       Cause = v1alpha1.ReasonWritesUncounted + "/unregistered"
	Crashed            Cause = v1alpha1.ReasonCountsLost + "/crash"
	NoCheckpoint       Cause = v1alpha1.ReasonCountsLost + "/restart"
	CheckpointFull     Cause = v1alpha1.ReasonCountsLost + "/full"
	CheckpointUnsaved  Cause = v1alpha1.ReasonCountsLost + "/unwritable"
	StoreReplaced      Cause = v1alpha1.ReasonCountsLost + "/replaced"
	StoreEvicted       Cause = v1alpha1.ReasonCountsLost + "/evicted"
	StoreUnavailable   Cause = v1alpha1.ReasonStoreUnavailable + "/"
	PerReplicaCounts   Cause = v1alpha1.ReasonPerReplicaCounts + "/"
	StorageSizeUnknown Cause = v1alpha1.ReasonStorageSizeUnknown + "/"
	BucketsEvicted     Cause = v1alpha1.ReasonBucketsEvicted + "/"
	TooManyLockouts    Cause = v1alpha1.ReasonTooManyLockouts + "/"
	LockoutNotHeld     Cause = v1alpha1.ReasonTooManyLockouts + "/notHeld"
	ConditionFailed    Cause = v1alpha1.ReasonConditionFailing + "/error"
	ConditionTooCostly Cause = v1alpha1.ReasonConditionFailing + "/cost"
)

// The causes that touch only the storage guard. The last two only add a remark.
const (
	GuardSizeUnknown Cause = v1alpha1.ReasonStorageSizeUnknown + "/guard"
	QuotaWrong       Cause = v1alpha1.ReasonQuotaUnknown + "/guard"
	UnguardedGrowth  Cause = v1alpha1.ReasonUnguardedGrowth + "/guard"
	QuotaAssumed     Cause = v1alpha1.ReasonExact + "/guardQuota"
	ObjectsUnknown   Cause = v1alpha1.ReasonExact + "/guardObjects"
)

func (c Cause) isOfGuard() bool { return strings.Contains(string(c), "/guard") }

// The causes that keep Sluice from calling the count exact.
const (
	MetricsUnreadable Cause = v1alpha1.ReasonUnverified + "/metrics"
	ServersUnseen     Cause = v1alpha1.ReasonUnverified + "/coverage"
	ServerRestarted   Cause = v1alpha1.ReasonUnverified + "/serverRestart"
	CallsUndated      Cause = v1alpha1.ReasonUnverified + "/undated"
	WritesFiltered    Cause = v1alpha1.ReasonUnverified + "/filtered"
	ReplicaSilent     Cause = v1alpha1.ReasonUnverified + "/silent"
	RecordUnwritable  Cause = v1alpha1.ReasonUnverified + "/record"
)

// The causes that only add a remark.
const (
	CheckpointOff Cause = v1alpha1.ReasonExact + "/checkpointOff"
	StoreMayEvict Cause = v1alpha1.ReasonExact + "/mayEvict"
)

// Reason returns the reason that the cause gives the Degraded condition.
func (c Cause) Reason() string {
	reason, _, _ := strings.Cut(string(c), "/")
	return reason
}

func (c Cause) degrades() bool {
	return c.Reason() != v1alpha1.ReasonUnverified && c.Reason() != v1alpha1.ReasonExact
}

// retained reports whether an ongoing fault is still shown once it is over.
func (c Cause) retained() bool { return c.degrades() && c != StorageSizeUnknown && !c.isOfGuard() }

// ClusterReasons returns the reasons of the faults that get an Event and a metric of their own.
func ClusterReasons() []string {
	return []string{v1alpha1.ReasonWritesUncounted, v1alpha1.ReasonCountsLost, v1alpha1.ReasonPerReplicaCounts, v1alpha1.ReasonStoreUnavailable}
}

// A Fault is one episode of one cause.
type Fault struct {
	Cause Cause `json:"cause"`
	// Policies are those that the fault touches. None means all that were there at the time.
	Policies []types.UID `json:"policies,omitempty"`

	// At is when an ongoing fault began, and otherwise when it last happened or ended.
	At      time.Time `json:"at"`
	Ongoing bool      `json:"ongoing,omitempty"`

	// What these mean depends on the cause.
	Detail   string              `json:"detail,omitempty"`
	Count    int64               `json:"count,omitempty"`
	After    time.Time           `json:"after,omitzero"`
	Coverage apiservers.Coverage `json:"coverage,omitzero"`

	// Text is set for a fault of Sluice 0.2.0, which stored sentences.
	Text string `json:"text,omitempty"`
}

func (f *Fault) sameEpisode(other *Fault) bool {
	return f.Cause == other.Cause && slices.Equal(f.Policies, other.Policies)
}

func (f *Fault) expired(now time.Time) bool { return !f.Ongoing && now.Sub(f.At) >= Retention }

// outranks reports whether f says more of an episode than another report does. Every
// replica must choose alike.
func (f *Fault) outranks(other *Fault) bool {
	switch {
	case f.Ongoing != other.Ongoing:
		return f.Ongoing
	case f.Ongoing:
		return f.At.Before(other.At)
	}
	return f.At.After(other.At)
}

// withFault returns a list that has one fault for each episode. It may change faults.
func withFault(faults []Fault, f Fault) []Fault {
	i := slices.IndexFunc(faults, func(old Fault) bool { return old.sameEpisode(&f) })
	if i < 0 {
		return append(faults, f)
	}
	if f.outranks(&faults[i]) {
		faults[i] = f
	}
	return faults
}

// compareFaults puts first what an operator most needs to know of: a fault that goes
// on, then lost writes and counts, then an outage that is over, and last the doubts.
func compareFaults(a, b Fault) int {
	rank := func(f *Fault) int {
		switch reason := f.Cause.Reason(); {
		case reason == v1alpha1.ReasonExact:
			return 6
		case reason == v1alpha1.ReasonUnverified:
			return 5
		case f.Ongoing:
			return 0
		case reason == v1alpha1.ReasonWritesUncounted:
			return 1
		case reason == v1alpha1.ReasonCountsLost:
			return 2
		case f.Cause == StoreUnavailable || f.Cause == PerReplicaCounts:
			return 4
		}
		return 3
	}
	return cmp.Or(cmp.Compare(rank(&a), rank(&b)), cmp.Compare(a.Cause, b.Cause))
}
