package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MaxDeletedObjects is how many deleted objects a RateLimitLockout lists.
const MaxDeletedObjects = 100

// RateLimitLockout is a budget that has gone over the limit of a policy with a lockout.
// Sluice creates it. Delete it to end the lockout and to refill the budget.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=sll,categories=sluice
// +kubebuilder:printcolumn:name="Who",type=string,JSONPath=`.spec.budget`
// +kubebuilder:printcolumn:name="Policy",type=string,JSONPath=`.spec.policy`
// +kubebuilder:printcolumn:name="Predicted",type=boolean,JSONPath=`.spec.predicted`
// +kubebuilder:printcolumn:name="Since",type=date,JSONPath=`.spec.since`
// +kubebuilder:printcolumn:name="Deleted",type=string,JSONPath=`.spec.deletedSummary`,priority=1
type RateLimitLockout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says who is locked out, by which policy, and what they had deleted.
	// +required
	Spec LockoutSpec `json:"spec"`
}

// LockoutSpec is Sluice's record of a lockout.
//
// +kubebuilder:validation:XValidation:rule="self.policy == oldSelf.policy && self.id == oldSelf.id && self.since == oldSelf.since && self.predicted == oldSelf.predicted && (has(self.user) ? has(oldSelf.user) && self.user == oldSelf.user : !has(oldSelf.user))",message="a lockout cannot be edited: delete it to end it"
type LockoutSpec struct {
	// policy is the name of the ClusterRateLimitPolicy.
	// +kubebuilder:validation:MaxLength=253
	// +required
	Policy string `json:"policy"`

	// budget says in words whose budget is locked out.
	// +kubebuilder:validation:MaxLength=256
	// +required
	Budget string `json:"budget"`

	// id is a hash that tells the budget from others.
	// +kubebuilder:validation:MaxLength=64
	// +required
	ID string `json:"id"`

	// parts are what id is a hash of, such as the user and the namespace. They are left out
	// if they are very long.
	// +kubebuilder:validation:MaxProperties=16
	// +optional
	Parts map[string]string `json:"parts,omitempty"`

	// override is the override that the budget is under, if any.
	// +kubebuilder:validation:MaxLength=260
	// +optional
	Override string `json:"override,omitempty"`

	// since is when the lockout began.
	// +required
	Since metav1.Time `json:"since"`

	// predicted is true if the policy was not being enforced at that time. Such a lockout
	// refuses nothing, and is deleted when enforcement starts.
	// +kubebuilder:default=false
	// +optional
	Predicted bool `json:"predicted"`

	// user made the write that went over the limit.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	User string `json:"user,omitempty"`

	// groups are that user's, up to 64 of them. A grant for one of them ends the lockout.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +listType=atomic
	// +optional
	Groups []string `json:"groups,omitempty"`

	// namespace is where that write went.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// grants are the UIDs of the grants that covered that write. They do not end the lockout.
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	Grants []types.UID `json:"grants,omitempty"`

	// deletedSummary counts the deletes that used up the budget, as far as the replica
	// that began the lockout had seen them.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	DeletedSummary string `json:"deletedSummary,omitempty"`

	// deleted lists the last objects whose deletes the budget was charged for, oldest first.
	// It lacks those from before a restart of Sluice. Another webhook may have refused a
	// delete that Sluice admitted, so an object may still be there.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	Deleted []DeletedObject `json:"deleted,omitempty"`
}

// DeletedObject is an object whose delete Sluice has admitted.
type DeletedObject struct {
	// resource is written as for kubectl, such as deployments.apps.
	// +kubebuilder:validation:MaxLength=256
	// +required
	Resource string `json:"resource"`

	// namespace is left out for a cluster-scoped object.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// name is the name of the object.
	// +kubebuilder:validation:MaxLength=256
	// +required
	Name string `json:"name"`

	// time is when the delete was admitted.
	// +required
	Time metav1.MicroTime `json:"time"`
}

// RateLimitLockoutList is a list of RateLimitLockout objects.
//
// +kubebuilder:object:root=true
type RateLimitLockoutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RateLimitLockout `json:"items"`
}
