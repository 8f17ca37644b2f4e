package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StorageGuardName is the name of the one StorageGuard.
const StorageGuardName = "cluster"

// StorageGuard keeps etcd from filling. It refuses no new object while there is room.
// When room is short, it first refuses those who use the most.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=ssg,categories=sluice
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'cluster'",message="a cluster has one StorageGuard: write name: cluster"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Size",type=string,JSONPath=`.status.size`
// +kubebuilder:printcolumn:name="Quota",type=string,JSONPath=`.status.quota`
// +kubebuilder:printcolumn:name="Growth/h",type=string,JSONPath=`.status.growth`
// +kubebuilder:printcolumn:name="Full-At",type=string,JSONPath=`.status.fullTime`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Used",type=string,JSONPath=`.status.used`,priority=1
// +kubebuilder:printcolumn:name="Throttled",type=integer,JSONPath=`.status.throttled`,priority=1
// +kubebuilder:printcolumn:name="Refused",type=integer,JSONPath=`.status.refused`,priority=1
// +kubebuilder:printcolumn:name="Degraded",type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].status`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type StorageGuard struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says how much room etcd has, and what happens when that is short.
	// +kubebuilder:default={}
	// +optional
	Spec StorageGuardSpec `json:"spec,omitzero"`

	// status says how full etcd is, what fills it, and who is being refused.
	// +optional
	Status StorageGuardStatus `json:"status,omitzero"`
}

// StorageGuardSpec has no field that must be given.
type StorageGuardSpec struct {
	// mode is Enforce, which refuses writes, or Warn or Audit, which admit and record them.
	// +kubebuilder:default=Enforce
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// quota is etcd's --quota-backend-bytes, such as 8Gi, from 64Mi to 1Ti. It cannot be seen from inside a
	// cluster. Defaults to that of the platform, or else to etcd's own default of 2Gi.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=24
	// +kubebuilder:validation:XValidation:rule="isQuantity(string(self)) && quantity(string(self)).compareTo(quantity('64Mi')) >= 0 && quantity(string(self)).compareTo(quantity('1Ti')) <= 0",message="write etcd's quota as a size from 64Mi to 1Ti, such as 8Gi or 8G"
	// +optional
	Quota *resource.Quantity `json:"quota,omitempty"`

	// maxObjects is the number of objects of one resource, apart from Events, above which
	// those who add the most can create no more.
	// +kubebuilder:default=150000
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxObjects int32 `json:"maxObjects,omitempty"`

	// excludeSubjects are writers that the guard never refuses.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.all(s, s.kind != 'ServiceAccount' || has(s.__namespace__))",message="give each ServiceAccount a namespace; write '*' for any"
	// +listType=atomic
	// +optional
	ExcludeSubjects []Subject `json:"excludeSubjects,omitempty"`

	// message is added to each refusal, and can say whom to ask.
	// +kubebuilder:validation:MaxLength=200
	// +optional
	Message string `json:"message,omitempty"`
}

// StorageState says how short of room etcd is.
type StorageState string

// The states, from the best to the worst.
const (
	// StorageOpen means that nobody is refused.
	StorageOpen StorageState = "Open"
	// StorageRationing means that those who use the most are refused.
	StorageRationing StorageState = "Rationing"
	// StorageFull means that only small writes by quiet writers pass.
	StorageFull StorageState = "Full"
)

// The reasons that only a StorageGuard's Degraded condition has.
const (
	ReasonQuotaUnknown    = "QuotaUnknown"
	ReasonUnguardedGrowth = "UnguardedGrowth"
)

// StorageGuardStatus is what Sluice last reported about etcd. It is not updated while Sluice is down.
type StorageGuardStatus struct {
	StorageFigures `json:",inline"`

	// observedGeneration is the metadata.generation that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Ready and Degraded. Ready is true when a write that is made now is
	// guarded. Degraded is true while etcd could fill all the same, and says why.
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// lastDegradedTime is when one of the faults that make the guard Degraded last began, happened or ended.
	// +optional
	LastDegradedTime *metav1.Time `json:"lastDegradedTime,omitempty"`

	// throttled is the number of writes that the guard has refused, or would have in mode Enforce.
	// +optional
	Throttled int64 `json:"throttled"`

	// refused is how many of those were refused. Warn or Audit mode admitted the rest.
	// +optional
	Refused int64 `json:"refused"`

	// topThrottled lists up to ten writers of those, with the highest count first.
	// +kubebuilder:validation:MaxItems=10
	// +listType=atomic
	// +optional
	TopThrottled []ThrottledKey `json:"topThrottled,omitempty"`

	// lastReports keeps a replica's counts from being added twice. It is only for Sluice's own use.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	LastReports []ReportID `json:"lastReports,omitempty"`

	// installation is the namespace and the name of the Sluice that wrote this status, such as
	// sluice-system/sluice. The commands find its history by that.
	// +kubebuilder:validation:MaxLength=320
	// +optional
	Installation string `json:"installation,omitempty"`
}

// StorageFigures describe etcd. Each size is a quantity, such as 1536Mi.
type StorageFigures struct {
	// state is Open, Rationing or Full. It is the worst of the last five minutes.
	// +optional
	State StorageState `json:"state,omitempty"`

	// readTime is when the figures were read. They are left out while the size is not known.
	// +optional
	ReadTime *metav1.Time `json:"readTime,omitempty"`

	// size is that of the file of etcd's largest member.
	// +optional
	Size string `json:"size,omitempty"`

	// used is an estimate of how much of that file is in use. The file does not shrink after a clean-up.
	// +optional
	Used string `json:"used,omitempty"`

	// quota is the one that the guard goes by.
	// +optional
	Quota string `json:"quota,omitempty"`

	// quotaSource is Spec, the name of a platform, or Assumed.
	// +optional
	QuotaSource string `json:"quotaSource,omitempty"`

	// growth is that of used within the last hour, or since Sluice started if that is less.
	// +optional
	Growth string `json:"growth,omitempty"`

	// fullTime is when used would reach the quota if nothing stopped it, at the pace of the last hour
	// or of the last ten minutes, whichever is faster. It is left out if that is over a year
	// away, and in Sluice's first two minutes.
	// +optional
	FullTime *metav1.Time `json:"fullTime,omitempty"`

	// overheadPercent is how many bytes of the file 100 bytes of objects take.
	// +optional
	OverheadPercent int32 `json:"overheadPercent,omitempty"`

	// largestResources lists up to five resources, with the largest first.
	// +kubebuilder:validation:MaxItems=5
	// +listType=atomic
	// +optional
	LargestResources []StoredResource `json:"largestResources,omitempty"`

	// growingResources lists up to five resources, with the fastest-growing first.
	// +kubebuilder:validation:MaxItems=5
	// +listType=atomic
	// +optional
	GrowingResources []StoredResource `json:"growingResources,omitempty"`
}

// StoredResource is what etcd holds of one resource.
type StoredResource struct {
	// resource is spelled as in deployments.apps.
	// +required
	Resource string `json:"resource"`

	// objects is how many there are.
	// +required
	Objects int64 `json:"objects"`

	// size is that of all of them. Before Kubernetes 1.34 it is a rough guess.
	// +required
	Size string `json:"size"`

	// growth is that of size within the last hour.
	// +required
	Growth string `json:"growth"`
}

// StorageGuardList is a list of StorageGuard objects.
//
// +kubebuilder:object:root=true
type StorageGuardList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []StorageGuard `json:"items"`
}
