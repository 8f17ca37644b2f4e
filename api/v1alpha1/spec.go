package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Algorithm is a way to count requests.
// +kubebuilder:validation:Enum=TokenBucket;LeakyBucket;FixedWindow;SlidingWindow
type Algorithm string

// The algorithms.
const (
	TokenBucket   Algorithm = "TokenBucket"
	LeakyBucket   Algorithm = "LeakyBucket"
	FixedWindow   Algorithm = "FixedWindow"
	SlidingWindow Algorithm = "SlidingWindow"
)

// Dimension is a property of a write, such as its user, by which a policy keeps
// separate budgets.
// +kubebuilder:validation:MaxLength=332
type Dimension string

// The dimensions.
const (
	PerUser      Dimension = "User"
	PerNamespace Dimension = "Namespace"
	PerResource  Dimension = "Resource"
	PerObject    Dimension = "Object"
	PerOwner     Dimension = "Owner"
	PerPolicy    Dimension = "Policy"
)

// The dimensions that take a key after them, as in PerNamespaceLabel + "tenant".
const (
	PerNamespaceLabel Dimension = "NamespaceLabel:"
	PerObjectLabel    Dimension = "ObjectLabel:"
	PerUserExtra      Dimension = "UserExtra:"
)

// Unit is what a limit counts.
// +kubebuilder:validation:Enum=Requests;KiB;MiB;Losses
type Unit string

// The units.
const (
	UnitRequests Unit = "Requests"
	UnitKiB      Unit = "KiB"
	UnitMiB      Unit = "MiB"
	UnitLosses   Unit = "Losses"
)

// DisposableLabel marks an object or a namespace whose deletion is no loss, if its value is "true".
const DisposableLabel = GroupName + "/disposable"

// LockoutUntilReset is the lockout that never ends by itself.
const LockoutUntilReset = "UntilReset"

// Mode is what happens to a write that is over the limit.
// +kubebuilder:validation:Enum=Enforce;Warn;Audit
type Mode string

// The modes.
const (
	ModeEnforce Mode = "Enforce"
	ModeWarn    Mode = "Warn"
	ModeAudit   Mode = "Audit"
)

// PolicySpec is one limit, and the writes that it applies to.
//
// +kubebuilder:validation:XValidation:rule="!has(self.burst) || self.algorithm in ['TokenBucket', 'LeakyBucket']",fieldPath=".burst",message="only TokenBucket and LeakyBucket have a burst: remove burst, or choose one of them"
// +kubebuilder:validation:XValidation:rule="!has(self.overrides) || self.algorithm in ['TokenBucket', 'LeakyBucket'] || self.overrides.all(o, !has(o.burst))",fieldPath=".overrides",message="only TokenBucket and LeakyBucket have a burst: remove burst, or choose one of them"
// +kubebuilder:validation:XValidation:rule="!has(self.slots) || self.algorithm == 'SlidingWindow'",fieldPath=".slots",message="only SlidingWindow has slots: remove slots, or write algorithm: SlidingWindow"
// +kubebuilder:validation:XValidation:rule="!has(self.burst) || self.limit == 0 || !self.period.matches('^([0-9]{1,6}[hms]){1,3}$') || self.burst * duration(self.period).getSeconds() <= self.limit * 2592000",fieldPath=".burst",message="the bucket must refill within 30 days: lower burst, or raise limit"
// +kubebuilder:validation:XValidation:rule="!has(self.overrides) || !self.period.matches('^([0-9]{1,6}[hms]){1,3}$') || self.overrides.all(o, !has(o.burst) || o.limit == 0 || o.burst * duration(self.period).getSeconds() <= o.limit * 2592000)",fieldPath=".overrides",message="the bucket must refill within 30 days: lower burst, or raise limit"
// +kubebuilder:validation:XValidation:rule="!has(self.maxRetryAfter) || !self.maxRetryAfter.matches('^([0-9]{1,6}[hms]){1,3}$') || !self.period.matches('^([0-9]{1,6}[hms]){1,3}$') || duration(self.maxRetryAfter) <= duration(self.period)",fieldPath=".maxRetryAfter",message="write a maxRetryAfter that is no longer than period"
// +kubebuilder:validation:XValidation:rule="!has(self.unit) || self.unit != 'MiB' || (self.limit <= 976 && self.?burst.orValue(0) <= 976 && (!has(self.overrides) || self.overrides.all(o, o.limit <= 976 && o.?burst.orValue(0) <= 976)))",fieldPath=".unit",message="a limit or a burst can be 976 MiB at most: lower it, and shorten period to keep the rate"
// +kubebuilder:validation:XValidation:rule="!has(self.olderThan) || self.?unit.orValue('Requests') == 'Losses'",fieldPath=".olderThan",message="only a policy in Losses has olderThan: write unit: Losses, or remove olderThan"
// +kubebuilder:validation:XValidation:rule="self.?unit.orValue('Requests') != 'Losses' || !has(self.resourceRules) || self.resourceRules.all(r, !has(r.operations) || r.operations == ['DELETE'])",fieldPath=".resourceRules",message="Losses counts only deletes: write operations: [DELETE], or leave operations out"
type PolicySpec struct {
	// algorithm is how requests are counted. TokenBucket allows a burst and then a
	// steady rate. LeakyBucket spaces requests evenly, by delaying each one briefly.
	// FixedWindow allows limit requests in a window of one period, which opens with
	// the first request. SlidingWindow allows limit requests in any span of one
	// period.
	// +kubebuilder:default=TokenBucket
	// +optional
	Algorithm Algorithm `json:"algorithm,omitempty"`

	// limit is the number of requests that each budget allows per period, or with
	// unit, the number of KiB, MiB or Losses. A limit of 0 refuses every write that the
	// policy matches.
	// A cluster policy with a limit of 0 must give subjects, resourceRules, matchConditions or
	// a selector. After an edit of limit or burst, what was spent stays spent. An edit of
	// algorithm, period, slots, unit or per starts every budget afresh.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	// +required
	Limit int32 `json:"limit"`

	// unit is what limit and burst count, in overrides too: Requests, KiB, MiB or Losses. In
	// bytes, a write costs the size of its new object as JSON, rounded up to a whole
	// KiB. A write that stores no new object, such as a delete, costs 1 KiB. Losses counts
	// only deletes, by what they destroy: an old workload or volume claim costs 10, most
	// other old objects 1, and a young or finished one nothing. Only a
	// ClusterRateLimitPolicy may count Losses. Changing the unit resets the counts.
	// Defaults to Requests.
	// A limit in bytes can be up to 1,000,000 KiB or 976 MiB, and an object that is larger
	// than the whole budget is always refused. A write that is otherwise free costs each whole
	// KiB that it adds, and a delete that stores a terminating object again costs its size. A
	// write to scale shows only a small object, so limit those by number.
	// +optional
	Unit Unit `json:"unit,omitempty"`

	// olderThan is the age from which an object's deletion is a loss, from 0s to 8760h.
	// It goes only with unit: Losses, and defaults to 24h.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self != '' && self.matches('^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') && duration(self) <= duration('8760h')",message="write whole hours, minutes and seconds from 0s to 8760h, such as 24h; for a week, write 168h"
	// +optional
	OlderThan string `json:"olderThan,omitempty"`

	// period is whole hours, minutes and seconds from 1s to 24h, such as 90s or
	// 1h30m. It is the span of time that limit applies to.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self != '' && self.matches('^([0-9]+h)?([0-9]+m)?([0-9]+s)?$')",message="write whole hours, minutes and seconds, such as 90s, 1m or 1h30m; for a day, write 24h"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^([0-9]+[hms]){1,3}$') || (self.matches('^([0-9]{1,6}[hms]){1,3}$') && duration(self) >= duration('1s') && duration(self) <= duration('24h'))",message="write a period from 1s to 24h"
	// +required
	Period string `json:"period"`

	// burst is how many requests a TokenBucket admits at once, or how many a
	// LeakyBucket can queue. At the rate of limit per period, the whole burst must
	// refill within 30 days. Defaults to limit.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	Burst *int32 `json:"burst,omitempty"`

	// slots is the number of parts that a SlidingWindow cuts its period into. A
	// request can count for up to one slot longer than the period, so more slots are
	// more precise, but take more memory. Defaults to 10.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=20
	// +optional
	Slots *int32 `json:"slots,omitempty"`

	// per says who or what gets a separate budget, which is an allowance of limit
	// requests per period. List any of User, Namespace, Resource, Object and Owner.
	// For example, [User, Namespace] gives each user a budget in each namespace.
	// NamespaceLabel:KEY, ObjectLabel:KEY and UserExtra:KEY give a budget to each
	// value of that key. A write with no such value is counted by its namespace for
	// the first, and by its user for the others. Write [Policy] alone for one budget
	// that all matching writes share.
	// Under Namespace, all cluster-scoped writes share one budget. Resource includes the
	// subresources. Under Owner, an object with no controlling owner is counted by its user.
	// Under ObjectLabel, an update goes by the old object's label.
	// +kubebuilder:validation:XValidation:rule="self.all(d, d in ['User', 'Namespace', 'Resource', 'Object', 'Owner', 'Policy'] || d.matches('^((Namespace|Object)Label:([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?|UserExtra:[!-~]+)$'))",message="write User, Namespace, Resource, Object, Owner or Policy, or a key with no space before it, as in NamespaceLabel:tenant, ObjectLabel:app or UserExtra:scopes"
	// +kubebuilder:default={User,Namespace}
	// +kubebuilder:validation:MaxItems=6
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: write [Policy] for one budget that all share"
	// +kubebuilder:validation:XValidation:rule="size(self) == 1 || !('Policy' in self)",message="Policy is one budget for all: write it alone, or leave it out"
	// +listType=set
	// +optional
	Per []Dimension `json:"per,omitzero"`

	// mode is what happens to a write that is over the limit. Enforce refuses the
	// write. Warn admits it and sends the client a warning. Audit admits it and only
	// records that it was over the limit.
	// +kubebuilder:default=Enforce
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// subjects are the users, groups and service accounts whose writes the policy
	// limits. Defaults to everyone.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: leave it out to match everyone"
	// +listType=atomic
	// +optional
	Subjects []Subject `json:"subjects,omitzero"`

	// excludeSubjects are users, groups and service accounts whose writes the policy
	// does not limit, even if subjects matches them.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: leave it out to exclude nobody"
	// +listType=atomic
	// +optional
	ExcludeSubjects []Subject `json:"excludeSubjects,omitzero"`

	// resourceRules are the resources and operations that the policy limits.
	// Defaults to CREATE of every resource, or in Losses to DELETE.
	// A wildcard here never matches Events,
	// because controllers use them to report a refusal. Nor does it match the updates
	// and deletes of Kubernetes' workload controllers, such as those of a scale-down.
	// To limit either, name the resource.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: leave it out to match every create"
	// +kubebuilder:validation:XValidation:rule="self.all(r, has(r.operations) || r.resources.all(n, !n.contains('/')))",message="a rule that names a subresource must name its operations, such as [CONNECT] for pods/exec or [UPDATE] for pods/status"
	// +listType=atomic
	// +optional
	ResourceRules []ResourceRule `json:"resourceRules,omitzero"`

	// excludeResourceRules are resources and operations that the policy does not
	// limit, even if resourceRules matches them.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: leave it out to exclude nothing"
	// +listType=atomic
	// +optional
	ExcludeResourceRules []ResourceRule `json:"excludeResourceRules,omitzero"`

	// namespaceSelector restricts the policy to namespaces with matching labels.
	// Only a ClusterRateLimitPolicy may set it. Once it is set, writes to
	// cluster-scoped objects do not match.
	// +optional
	NamespaceSelector *LabelSelector `json:"namespaceSelector,omitempty"`

	// objectSelector restricts the policy to objects with matching labels. It is
	// enough that the new or the old version of the object matches. A client can
	// avoid the policy by changing its labels, so this catches accidents but does
	// not stop an adversary.
	// A scale, exec or eviction request has no labels.
	// +optional
	ObjectSelector *LabelSelector `json:"objectSelector,omitempty"`

	// overrides give some users or namespaces a different limit. The first override
	// that matches a write replaces the policy's limit and burst for that write. An
	// override is counted separately. To cap the total of all writers, add a second
	// policy.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	// +optional
	Overrides []Override `json:"overrides,omitempty"`

	// maxRetryAfter is the longest wait that a refused client is told in a Retry-After
	// header, such as 5m. kubectl and client-go sleep for that long, print nothing,
	// and then retry. A longer wait fails at once. It can be from 0s up to period,
	// and does not apply to a controller that serves other namespaces too. Defaults to
	// the installation's maxRetryAfter, which is 10s unless it was changed.
	// A RateLimitPolicy cannot raise it for deletes.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self != '' && self.matches('^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$')",message="write whole hours, minutes and seconds, such as 30s or 5m; for a day, write 24h"
	// +optional
	MaxRetryAfter string `json:"maxRetryAfter,omitempty"`

	// matchConditions are tests in CEL, which must all be true for the policy to match
	// a write. They see object, oldObject, request, and the name and labels of
	// namespaceObject, as in a ValidatingAdmissionPolicy. A condition that fails does
	// not match, and one that is too costly does. Only a ClusterRateLimitPolicy may
	// have them.
	// There is no authorizer. Each may cost 20,000 of CEL's units, which is about a loop over
	// 2,000 items, and a policy may read maps and lists with 10,000 entries in all. Name the
	// namespace labels that you read, because a loop over them makes Sluice keep every label
	// of every namespace in memory.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: leave it out to match any content"
	// +listType=map
	// +listMapKey=name
	// +optional
	MatchConditions []MatchCondition `json:"matchConditions,omitzero"`

	// includeProtected makes the policy also limit protected writers, such as nodes and
	// the garbage collector, and protected namespaces. Either every rule must then name
	// its resources, or every subject must be one named service account, or the unit must
	// be Losses. While Sluice is down, only a lockout on deletes stops a protected write.
	// Only a ClusterRateLimitPolicy may set it.
	// It never reaches Sluice's own writes and objects, system:apiserver, token and access
	// reviews, a protected writer's update of a node's status, or Leases and token requests in
	// a protected namespace. Protected writes are never held, and fail open after 1s.
	// +optional
	IncludeProtected bool `json:"includeProtected,omitempty"`

	// lockout keeps a budget shut once it has gone over its limit: for a time from 1s
	// to 24h, such as 30m, or with UntilReset until somebody makes a RateLimitGrant or
	// deletes the RateLimitLockout. Only a ClusterRateLimitPolicy may set it.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self == 'UntilReset' || (self != '' && self.matches('^([0-9]{1,6}h)?([0-9]{1,6}m)?([0-9]{1,6}s)?$') && duration(self) >= duration('1s') && duration(self) <= duration('24h'))",message="write UntilReset, or a time from 1s to 24h, such as 30m"
	// +optional
	Lockout string `json:"lockout,omitempty"`

	// enforceWhen makes the policy act as in mode Audit until something is true of the cluster.
	// +optional
	EnforceWhen *EnforceWhen `json:"enforceWhen,omitempty"`

	// expiresAt is the time after which the policy does nothing, in the form
	// 2030-03-01T18:00:00Z.
	// The policy then stays until you delete it, unless sluice freeze made it.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`

	// message is added to each refusal and warning. Use it to say whom to ask for a higher limit.
	// +kubebuilder:validation:MaxLength=200
	// +optional
	Message string `json:"message,omitempty"`
}

// MatchCondition is a test of a write, in CEL.
type MatchCondition struct {
	// name identifies the condition in the status.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$')",message="write letters and digits, with '-', '_' or '.' between them"
	// +required
	Name string `json:"name"`

	// expression must give true or false, such as object.type == 'kubernetes.io/tls'.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +required
	Expression string `json:"expression"`
}

// EnforceWhen is what must be true of the cluster for a policy to act in its own mode.
type EnforceWhen struct {
	// storageAbove is a size of etcd's database, such as 6Gi. The policy is enforced from
	// when the database is larger, until it is below 90% of this. So that space can be
	// freed, the operation "*" then leaves out DELETE.
	// The policy acts within 30s. The size is that of etcd's file, which falls only after a
	// defragmentation.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$') && quantity(self).isGreaterThan(quantity('999k'))",message="write a size of at least 1M, such as 6Gi or 1500Mi"
	// +required
	StorageAbove string `json:"storageAbove"`
}

// Override is a different limit for some of the writes that a policy matches.
//
// +kubebuilder:validation:XValidation:rule="has(self.subjects) || has(self.namespaceSelector)",message="say whom the override is for: give subjects or a namespaceSelector"
type Override struct {
	// name identifies the override, and appears in refusals. Renaming an override
	// resets its budgets.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$')",message="write letters and digits, with '-', '_' or '.' between them"
	// +required
	Name string `json:"name"`

	// subjects are the users, groups and service accounts that the override is for.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must not be empty: name a subject, or leave it out and give a namespaceSelector"
	// +listType=atomic
	// +optional
	Subjects []Subject `json:"subjects,omitzero"`

	// namespaceSelector selects, by label, the namespaces that the override is for.
	// Only a ClusterRateLimitPolicy may set it. If subjects is set too, a write must
	// match both.
	// +optional
	NamespaceSelector *LabelSelector `json:"namespaceSelector,omitempty"`

	// limit replaces the policy's limit for the writes that the override matches.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	// +required
	Limit int32 `json:"limit"`

	// burst replaces the policy's burst for the writes that the override matches.
	// Defaults to the override's limit.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	Burst *int32 `json:"burst,omitempty"`
}
