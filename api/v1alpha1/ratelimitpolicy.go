package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RateLimitPolicy limits the rate of writes in its own namespace. A write must
// fit within every policy that matches it, so adding a policy never loosens
// another policy's limit.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=slp,categories=sluice
// +kubebuilder:validation:XValidation:rule="!has(self.spec.namespaceSelector)",fieldPath=".spec.namespaceSelector",message="a RateLimitPolicy sees only its own namespace: remove namespaceSelector, or write a ClusterRateLimitPolicy"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.overrides) || self.spec.overrides.all(o, !has(o.namespaceSelector))",fieldPath=".spec.overrides",message="a RateLimitPolicy sees only its own namespace: remove namespaceSelector, or write a ClusterRateLimitPolicy"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.matchConditions)",fieldPath=".spec.matchConditions",message="only a ClusterRateLimitPolicy can have matchConditions: remove it, or write that kind"
// +kubebuilder:validation:XValidation:rule="!self.spec.?includeProtected.orValue(false)",fieldPath=".spec.includeProtected",message="only a ClusterRateLimitPolicy can have includeProtected: remove it, or write that kind"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.lockout)",fieldPath=".spec.lockout",message="only a ClusterRateLimitPolicy can have lockout: remove it, or write that kind"
// +kubebuilder:validation:XValidation:rule="self.spec.?unit.orValue('Requests') != 'Losses'",fieldPath=".spec.unit",message="only a ClusterRateLimitPolicy can count Losses: write that kind, with a namespaceSelector for this namespace"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Algorithm",type=string,JSONPath=`.spec.algorithm`
// +kubebuilder:printcolumn:name="Limit",type=integer,JSONPath=`.spec.limit`
// +kubebuilder:printcolumn:name="Burst",type=integer,JSONPath=`.spec.burst`
// +kubebuilder:printcolumn:name="Unit",type=string,JSONPath=`.spec.unit`
// +kubebuilder:printcolumn:name="Period",type=string,JSONPath=`.spec.period`
// +kubebuilder:printcolumn:name="Per",type=string,JSONPath=`.spec.per`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Throttled",type=integer,JSONPath=`.status.throttled`
// +kubebuilder:printcolumn:name="Refused",type=integer,JSONPath=`.status.refused`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`,priority=1
// +kubebuilder:printcolumn:name="Degraded",type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].status`,priority=1
// +kubebuilder:printcolumn:name="Brake",type=string,JSONPath=`.status.storageBrake`,priority=1
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expiresAt`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RateLimitPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which writes are limited, and to what rate.
	// +required
	Spec PolicySpec `json:"spec"`

	// status says whether the policy is in force, and who has gone over its limit.
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// RateLimitPolicyList is a list of RateLimitPolicy objects.
//
// +kubebuilder:object:root=true
type RateLimitPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RateLimitPolicy `json:"items"`
}
