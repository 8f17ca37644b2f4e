package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RateLimitGrant raises or lifts some writers' limits for a while, or refills their
// budgets once. Either way it ends their lockouts. It is an object of its own so that GitOps does not revert it,
// and so that on-call staff can hold that right alone. Sluice deletes a grant once
// it no longer matters.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=slg,categories=sluice
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Policy",type=string,JSONPath=`.spec.policy.name`
// +kubebuilder:printcolumn:name="Limit",type=integer,JSONPath=`.spec.limit`
// +kubebuilder:printcolumn:name="Reset",type=boolean,JSONPath=`.spec.reset`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expiresAt`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.spec.reason`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RateLimitGrant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which policy the grant is on, whom it is for, and what it gives.
	// +required
	Spec GrantSpec `json:"spec"`

	// status says whether the grant is in force.
	// +optional
	Status GrantStatus `json:"status,omitzero"`
}

// GrantSpec is a higher limit or a reset, and the writes that it is for.
//
// +kubebuilder:validation:XValidation:rule="!has(self.limit) || !self.?reset.orValue(false)",message="write either a limit, or reset: true"
// +kubebuilder:validation:XValidation:rule="self.?reset.orValue(false) || has(self.expiresAt)",fieldPath=".expiresAt",message="say when the grant ends, such as expiresAt: \"2030-03-01T18:00:00Z\""
// +kubebuilder:validation:XValidation:rule="self.?reset.orValue(false) || has(self.namespaces) || has(self.subjects)",message="say whom the grant is for: give namespaces or subjects; to raise a limit for all, edit the policy"
// +kubebuilder:validation:XValidation:rule="!has(self.burst) || has(self.limit)",fieldPath=".burst",message="only a grant with a limit has a burst: give limit, or remove burst"
// +kubebuilder:validation:XValidation:rule="!has(self.subjects) || self.subjects.all(s, s.kind != 'ServiceAccount' || has(s.__namespace__))",fieldPath=".subjects",message="give each ServiceAccount a namespace; write '*' for any"
// +kubebuilder:validation:XValidation:rule="!(self.?reset.orValue(false) || oldSelf.?reset.orValue(false)) || self == oldSelf",message="a reset is applied once and cannot be edited: create another grant"
type GrantSpec struct {
	// policy is the policy that the grant is on. Without it, the grant is on every cluster
	// policy, apart from those with a limit of 0, such as a freeze. No grant is on the
	// storage guard.
	// +optional
	Policy PolicyReference `json:"policy,omitzero"`

	// namespaces restricts the grant to writes in these namespaces.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: leave it out for every namespace"
	// +kubebuilder:validation:XValidation:rule="self.all(n, n.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'))",message="write each namespace's name in full, such as team-a"
	// +listType=set
	// +optional
	Namespaces []string `json:"namespaces,omitzero"`

	// subjects restricts the grant to these users, groups and service accounts. If
	// namespaces is set too, a write must match both.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: leave it out for every writer"
	// +listType=atomic
	// +optional
	Subjects []Subject `json:"subjects,omitzero"`

	// limit is in each policy's unit and period, and applies wherever it is more than the
	// writers have. They then start with full budgets. Without a limit, they are not
	// limited until the grant expires. No grant lifts an override with a limit of 0.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	Limit *int32 `json:"limit,omitempty"`

	// burst goes with limit, and applies if it is more than the writers have. Defaults to the grant's limit.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	Burst *int32 `json:"burst,omitempty"`

	// reset, in place of a limit, refills the budgets that the grant's writers use
	// and ends their lockouts, once. With no namespaces and no subjects, it does so
	// for every budget of the policy.
	// +optional
	Reset bool `json:"reset,omitempty"`

	// expiresAt is the time at which the grant ends, in the form 2030-03-01T18:00:00Z.
	// A reset needs none.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`

	// reason tells other people why the grant was made.
	// +kubebuilder:validation:MaxLength=200
	// +optional
	Reason string `json:"reason,omitempty"`
}

// PolicyReference names a policy of either kind.
type PolicyReference struct {
	// name is the name of the policy.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`

	// namespace is that of a RateLimitPolicy. Leave it out for a ClusterRateLimitPolicy.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// The reasons that only a grant's Ready condition has.
const (
	ReasonPolicyNotFound = "PolicyNotFound"
	ReasonPolicyNotReady = "PolicyNotReady"
)

// GrantStatus is what Sluice last reported about a grant.
type GrantStatus struct {
	// conditions has Ready, which is true while the grant is in force.
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// resetTime is the moment at which a reset refills the budgets, on every replica.
	// It is a second or two after Sluice first saw the grant.
	// +optional
	ResetTime *metav1.Time `json:"resetTime,omitempty"`
}

// RateLimitGrantList is a list of RateLimitGrant objects.
//
// +kubebuilder:object:root=true
type RateLimitGrantList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RateLimitGrant `json:"items"`
}
