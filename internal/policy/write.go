package policy

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
)

// A Write is one admission request, reduced to what a decision needs.
type Write struct {
	User      string
	Groups    []string
	Operation v1alpha1.Operation
	Resource  Resource
	Namespace string
	Name      string
	DryRun    bool
	// At is when the write is decided.
	At time.Time

	// Object and OldObject are nil where the operation has none. In a create, only
	// the Size of Object is sure to be set: take the rest from Labels and Owner.
	Object, OldObject *Object

	// Unchanged marks an update whose object equals the old one.
	Unchanged bool

	// Graceful marks a deletion that asks for a grace period above zero.
	Graceful bool
	// Propagation is what a deletion asks for the object's dependents, if it says.
	Propagation metav1.DeletionPropagation

	// FieldManager is what the client calls itself. A deletion has none.
	FieldManager string

	// Eviction is set for the eviction of a pod.
	Eviction *Eviction

	Content Content

	// inItself is set by Policy.View.
	inItself bool
}

// An Eviction is what an eviction asks for.
type Eviction struct {
	// UID is that of the pod, if the client has made it a precondition. Few do.
	UID string

	// GracePeriod is in seconds, and nil for the pod's own.
	GracePeriod *int64

	// Propagates marks an eviction that says what becomes of the pod's dependents.
	Propagates bool
}

// SetEviction takes in the options of an Eviction object, which may be nil. A
// client can ask for a dry run there, and the review does not repeat that.
func (w *Write) SetEviction(options *metav1.DeleteOptions) {
	o := ptr.Deref(options, metav1.DeleteOptions{})
	w.DryRun = w.DryRun || len(o.DryRun) > 0
	w.Eviction = &Eviction{
		GracePeriod: o.GracePeriodSeconds,
		Propagates:  o.PropagationPolicy != nil || o.OrphanDependents != nil, //nolint:staticcheck // the API server still honours it
	}
	if o.Preconditions != nil {
		w.Eviction.UID = string(ptr.Deref(o.Preconditions.UID, ""))
	}
}

// MatchesWildcards reports whether a wildcard among a rule's resources can match w.
// If not, the rule must name the resource.
//
// Controllers use Events to report a refusal, and one that cannot renew its Lease
// stops. A workload controller's updates and deletes only finish what another write
// has paid for, such as a scale-down.
func (w *Write) MatchesWildcards() bool {
	finishing := w.Operation == v1alpha1.OperationUpdate || w.Operation == v1alpha1.OperationDelete
	renewal := w.Operation == v1alpha1.OperationUpdate && w.Resource.Name == "leases" && w.Resource.Group == "coordination.k8s.io"
	return !w.Resource.IsEvents() && !renewal && (!finishing || !IsWorkloadController(w.User))
}

// Rewrites reports whether w deletes an object that is already terminating in another
// way than before. That stores a whole revision, and can be repeated without end.
func (w *Write) Rewrites() bool {
	old := w.OldObject
	if w.Operation != v1alpha1.OperationDelete || old == nil || !old.Terminating {
		return false
	}
	orphans, foreground := w.Propagation == metav1.DeletePropagationOrphan, w.Propagation == metav1.DeletePropagationForeground
	return old.InGracePeriod && w.Graceful || w.Propagation != "" && (orphans != old.Orphans || foreground != old.Foreground)
}

// TargetNamespace returns the namespace that w lands in, or "" for a
// cluster-scoped write. The API server reports a Namespace object as being inside
// itself, which would give each one a fresh budget, so it counts as cluster-scoped.
func (w *Write) TargetNamespace() string {
	if w.Resource.IsNamespaces() && !w.inItself {
		return ""
	}
	return w.Namespace
}
