package v1alpha1

// SubjectKind is a kind of writer.
// +kubebuilder:validation:Enum=User;Group;ServiceAccount
type SubjectKind string

// The kinds of writer.
const (
	SubjectUser           SubjectKind = "User"
	SubjectGroup          SubjectKind = "Group"
	SubjectServiceAccount SubjectKind = "ServiceAccount"
)

// Subject selects users, groups or service accounts. In name and namespace, *
// matches any text.
//
// +kubebuilder:validation:XValidation:rule="self.kind == 'ServiceAccount' || !has(self.__namespace__)",message="only a ServiceAccount has a namespace: remove namespace"
// +kubebuilder:validation:XValidation:rule="self.kind != 'ServiceAccount' || self.name.matches('^[-a-z0-9.*]+$')",message="write a ServiceAccount's own name, such as name: runner, and its namespace in namespace"
type Subject struct {
	// kind is User, Group or ServiceAccount. User is matched against the whole
	// username, so it can also match a service account, as
	// system:serviceaccount:ci:runner.
	// +required
	Kind SubjectKind `json:"kind"`

	// name is the name of the user, group or service account. A * matches any text,
	// as in runner-*.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`

	// namespace is the namespace of a service account. A * matches any text. In a
	// RateLimitPolicy it defaults to the policy's own namespace. In a
	// ClusterRateLimitPolicy every ServiceAccount must have one.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[-a-z0-9*]+$`
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// Operation is a kind of write, as admission sees it.
// +kubebuilder:validation:Enum=CREATE;UPDATE;DELETE;CONNECT;"*"
type Operation string

// The operations.
const (
	OperationCreate  Operation = "CREATE"
	OperationUpdate  Operation = "UPDATE"
	OperationDelete  Operation = "DELETE"
	OperationConnect Operation = "CONNECT"
	OperationAll     Operation = "*"
)

// ResourceRule selects writes by resource and operation. It is written like a
// rule in a webhook configuration.
type ResourceRule struct {
	// apiGroups are the API groups of the resources. "" is the core group. Defaults
	// to all groups.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: leave it out to match every group"
	// +kubebuilder:validation:XValidation:rule="size(self) == 1 || !('*' in self)",message="'*' covers every group: write it alone"
	// +kubebuilder:validation:XValidation:rule="self.all(g, g == '*' || g.matches('^[-a-z0-9.]*$'))",message="write a group in lower case and without a version, such as apps, or an empty string for the core group"
	// +listType=atomic
	// +optional
	APIGroups []string `json:"apiGroups,omitzero"`

	// resources are plural names such as pods, or subresources such as pods/exec.
	// "*" is every resource, "pods/*" is pods and their subresources, and "*/*" is
	// every resource and subresource.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=127
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: write ['*'] for every resource"
	// +kubebuilder:validation:XValidation:rule="self.all(r, r.matches('^([*]|[-A-Za-z0-9.]+)(/([*]|[-A-Za-z0-9.]+))?$'))",message="write a name such as pods or pods/exec; '*' stands only for a whole name"
	// +kubebuilder:validation:XValidation:rule="size(self) == 1 || !('*/*' in self)",message="'*/*' covers everything: write it alone"
	// +kubebuilder:validation:XValidation:rule="!('*' in self) || self.all(r, r == '*' || r.contains('/'))",message="'*' covers every resource: write only subresources beside it"
	// +kubebuilder:validation:XValidation:rule="self.all(w, !w.contains('/') || !w.contains('*') || w == '*/*' || self.all(r, r == w || !(w.endsWith('/*') ? r.startsWith(w.replace('*', '', 1)) : r.endsWith(w.substring(1)))))",message="a wildcard such as pods/* or */status covers another entry: remove that entry"
	// +listType=atomic
	// +required
	Resources []string `json:"resources"`

	// operations are any of CREATE, UPDATE, DELETE and CONNECT, or "*" for all. A
	// patch is an UPDATE, or a CREATE if it creates the object. An exec is a
	// CONNECT. Defaults to CREATE in resourceRules, and to all operations in
	// excludeResourceRules.
	// In resourceRules, a rule that selects a subresource must name its operations.
	// +kubebuilder:validation:MaxItems=5
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: write ['*'] for every operation"
	// +kubebuilder:validation:XValidation:rule="size(self) == 1 || !('*' in self)",message="'*' covers every operation: write it alone"
	// +listType=atomic
	// +optional
	Operations []Operation `json:"operations,omitzero"`
}

// LabelSelector is the usual Kubernetes label selector, with bounds on its size.
// All of its requirements must hold. An empty selector matches everything.
// +structType=atomic
type LabelSelector struct {
	// matchLabels are labels that must have the given values.
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: leave it out to match any labels"
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))",message="write each key as a label name, such as tier or example.com/tier"
	// +optional
	MatchLabels map[string]LabelValue `json:"matchLabels,omitzero"`

	// matchExpressions are further requirements on labels.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: leave it out to match any labels"
	// +listType=atomic
	// +optional
	MatchExpressions []LabelRequirement `json:"matchExpressions,omitzero"`
}

// LabelValue is the value of a label.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
type LabelValue string

// LabelOperator relates a label to values.
// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
type LabelOperator string

// The label operators.
const (
	LabelIn           LabelOperator = "In"
	LabelNotIn        LabelOperator = "NotIn"
	LabelExists       LabelOperator = "Exists"
	LabelDoesNotExist LabelOperator = "DoesNotExist"
)

// LabelRequirement is a requirement on one label.
//
// +kubebuilder:validation:XValidation:rule="(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",message="give values with In and NotIn, and none with Exists and DoesNotExist"
type LabelRequirement struct {
	// key is the name of the label.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	// +required
	Key string `json:"key"`

	// operator is In, NotIn, Exists or DoesNotExist.
	// +required
	Operator LabelOperator `json:"operator"`

	// values are the label values that In and NotIn compare with. Leave them out for
	// Exists and DoesNotExist.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Values []LabelValue `json:"values,omitempty"`
}
