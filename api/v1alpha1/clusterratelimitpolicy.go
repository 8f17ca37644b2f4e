package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FreezeLabel marks a ClusterRateLimitPolicy that sluice freeze has made. Sluice
// deletes such a policy once it has expired, and never deletes any other.
const FreezeLabel = GroupName + "/freeze"

// ClusterRateLimitPolicy limits the rate of writes in every namespace, and of
// writes to cluster-scoped objects.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=cslp,categories=sluice
// +kubebuilder:validation:XValidation:rule="self.spec.limit > 0 || self.spec.?unit.orValue('Requests') == 'Losses' || has(self.spec.subjects) || has(self.spec.resourceRules) || has(self.spec.matchConditions) || has(self.spec.?namespaceSelector.matchLabels) || has(self.spec.?namespaceSelector.matchExpressions) || has(self.spec.?objectSelector.matchLabels) || has(self.spec.?objectSelector.matchExpressions)",fieldPath=".spec.limit",message="a limit of 0 would refuse every create in the cluster: give subjects, resourceRules or a selector"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.subjects) || self.spec.subjects.all(s, s.kind != 'ServiceAccount' || has(s.__namespace__))",fieldPath=".spec.subjects",message="give each ServiceAccount a namespace; write '*' for any"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.excludeSubjects) || self.spec.excludeSubjects.all(s, s.kind != 'ServiceAccount' || has(s.__namespace__))",fieldPath=".spec.excludeSubjects",message="give each ServiceAccount a namespace; write '*' for any"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.overrides) || self.spec.overrides.all(o, !has(o.subjects) || o.subjects.all(s, s.kind != 'ServiceAccount' || has(s.__namespace__)))",fieldPath=".spec.overrides",message="give each ServiceAccount a namespace; write '*' for any"
// +kubebuilder:validation:XValidation:rule="!self.spec.?includeProtected.orValue(false) || self.spec.?unit.orValue('Requests') == 'Losses' || (has(self.spec.resourceRules) && self.spec.resourceRules.all(r, r.resources.all(n, !n.startsWith('*')))) || (has(self.spec.subjects) && self.spec.subjects.all(s, s.kind == 'ServiceAccount' && !s.name.contains('*') && has(s.__namespace__) && !s.__namespace__.contains('*')))",fieldPath=".spec.includeProtected",message="this could stop the cluster: name the resources in every rule, with no '*', or make every subject one named ServiceAccount"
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
// +kubebuilder:printcolumn:name="Shut",type=integer,JSONPath=`.status.shut`
// +kubebuilder:printcolumn:name="Brake",type=string,JSONPath=`.status.storageBrake`,priority=1
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expiresAt`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterRateLimitPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which writes are limited, and to what rate.
	// +required
	Spec PolicySpec `json:"spec"`

	// status says whether the policy is in force, and who has gone over its limit.
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// ClusterRateLimitPolicyList is a list of ClusterRateLimitPolicy objects.
//
// +kubebuilder:object:root=true
type ClusterRateLimitPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterRateLimitPolicy `json:"items"`
}
