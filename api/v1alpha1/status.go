package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The Ready condition and its reasons.
const (
	ConditionReady = "Ready"

	ReasonActive             = "Active"
	ReasonWebhookMissing     = "WebhookMissing"
	ReasonWebhookUnreachable = "WebhookUnreachable"
	ReasonReplicaBehind      = "ReplicaBehind"
	ReasonUnknownResource    = "UnknownResource"
	ReasonNeverMatches       = "NeverMatches"
	ReasonExpired            = "Expired"
	ReasonInvalid            = "Invalid"
)

// The Degraded condition and its reasons.
const (
	ConditionDegraded = "Degraded"

	ReasonExact              = "Exact"
	ReasonStoreUnavailable   = "StoreUnavailable"
	ReasonUnverified         = "Unverified"
	ReasonWritesUncounted    = "WritesUncounted"
	ReasonCountsLost         = "CountsLost"
	ReasonPerReplicaCounts   = "PerReplicaCounts"
	ReasonConditionFailing   = "ConditionFailing"
	ReasonStorageSizeUnknown = "StorageSizeUnknown"
	ReasonTooManyLockouts    = "TooManyLockouts"
	ReasonBucketsEvicted     = "BucketsEvicted"
)

// PolicyStatus is what Sluice last reported about a policy. It is not updated
// while Sluice is down. Sluice enforces a policy from its spec, and never waits
// for the status to be written.
type PolicyStatus struct {
	// observedGeneration is the metadata.generation of the policy that the
	// conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Ready and Degraded. Ready is true when a matching write that is
	// made now is counted. If Ready is false, its message says why. Degraded is true
	// while a fault may let more writes pass than the limit, and for five minutes after.
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// lastDegradedTime is when one of the faults that make the policy Degraded last
	// began, happened or ended. The condition's message has the time of each fault.
	// +optional
	LastDegradedTime *metav1.Time `json:"lastDegradedTime,omitempty"`

	// faults are those of this policy alone, from the last five minutes. The Degraded
	// condition describes them, along with the faults that touch every policy.
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	Faults []PolicyFault `json:"faults,omitempty"`

	// throttled is the number of requests that were over the limit. It includes
	// those that Warn or Audit mode admitted.
	// +optional
	Throttled int64 `json:"throttled"`

	// refused is how many of those were refused. Warn or Audit mode admitted the rest.
	// +optional
	Refused int64 `json:"refused"`

	// topThrottled lists up to ten budgets that were over the limit most often, with
	// the highest count first.
	// +kubebuilder:validation:MaxItems=10
	// +listType=atomic
	// +optional
	TopThrottled []ThrottledKey `json:"topThrottled,omitempty"`

	// lastReports says which report of each replica was last added to throttled and
	// topThrottled, so that none is added twice. It is only for Sluice's own use.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	LastReports []ReportID `json:"lastReports,omitempty"`

	// installation is the namespace and the name of the Sluice that wrote this status, such as
	// sluice-system/sluice. The commands find its history by that.
	// +kubebuilder:validation:MaxLength=320
	// +optional
	Installation string `json:"installation,omitempty"`

	// storageBrake is set if the policy has enforceWhen. It is Engaged while etcd is
	// over the threshold, and Standby while the policy acts as in mode Audit.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	StorageBrake BrakeState `json:"storageBrake,omitempty"`

	// shut is the number of entries in lockouts.
	// +optional
	Shut int32 `json:"shut,omitempty"`

	// lockouts are the budgets that spec.lockout has shut. This is a view of the
	// policy's RateLimitLockout objects, and editing it ends none of them.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Lockouts []Lockout `json:"lockouts,omitempty"`
}

// PolicyFault is something that has made one policy's count inexact.
type PolicyFault struct {
	// cause is a reason of the Degraded condition, a slash, and perhaps a name.
	// +kubebuilder:validation:MaxLength=64
	// +required
	Cause string `json:"cause"`

	// condition names one of the matchConditions, if the fault is in one.
	// +kubebuilder:validation:MaxLength=320
	// +optional
	Condition string `json:"condition,omitempty"`

	// lastTime is when the fault last happened.
	// +required
	LastTime metav1.Time `json:"lastTime"`
}

// ReportID identifies one addition to a policy's counts.
type ReportID struct {
	// replica identifies a process of Sluice.
	// +kubebuilder:validation:MaxLength=64
	// +required
	Replica string `json:"replica"`

	// sequence numbers that replica's reports on this policy.
	// +required
	Sequence int64 `json:"sequence"`
}

// BrakeState says whether a policy with enforceWhen acts in its own mode.
type BrakeState string

// The states of a storage brake.
const (
	BrakeEngaged BrakeState = "Engaged"
	BrakeStandby BrakeState = "Standby"
)

// Lockout is a budget that is shut.
type Lockout struct {
	// name is that of the RateLimitLockout.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Name string `json:"name,omitempty"`

	// id is a hash that tells the budget from others.
	// +kubebuilder:validation:MaxLength=64
	// +required
	ID string `json:"id"`

	// budget says in words whose budget it is.
	// +kubebuilder:validation:MaxLength=256
	// +required
	Budget string `json:"budget"`

	// override is the override that the budget is under, if any.
	// +kubebuilder:validation:MaxLength=260
	// +optional
	Override string `json:"override,omitempty"`

	// user made the write that shut the budget.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	User string `json:"user,omitempty"`

	// namespace is where that write went.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// since is when the budget was shut.
	// +required
	Since metav1.Time `json:"since"`

	// predicted is true if the policy was not being enforced at that time. Such an
	// entry is dropped when enforcement starts.
	// +optional
	Predicted bool `json:"predicted,omitempty"`
}

// ThrottledKey is a budget that went over its limit. Only the fields that
// spec.per names are set. For example, per: [User] sets user.
type ThrottledKey struct {
	// user is the authenticated username.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	User string `json:"user,omitempty"`

	// namespace is the namespace that was written to.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// resource is the resource that was written to. For a budget per Owner, it is
	// the kind of the owner.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Resource string `json:"resource,omitempty"`

	// name is the name of the object that was written to. For a budget per Owner, it
	// is the name of the owner.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Name string `json:"name,omitempty"`

	// values are the labels and user extras that spec.per names, such as tenant=acme.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Values string `json:"values,omitempty"`

	// override is the override or the grant that the budget is under, if any.
	// +kubebuilder:validation:MaxLength=260
	// +optional
	Override string `json:"override,omitempty"`

	// count is the number of this budget's requests that were over the limit.
	// +required
	Count int64 `json:"count"`

	// refused is how many of those were refused.
	// +optional
	Refused int64 `json:"refused,omitempty"`

	// lastTime is when a request was last over this budget's limit.
	// +required
	LastTime metav1.Time `json:"lastTime"`
}
