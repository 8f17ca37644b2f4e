// Package writes makes the writes that specs decide on.
// It keeps no state, and so has no lock.
package writes

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// Users that specs often need.
const (
	Runner      = "system:serviceaccount:team-a:runner-1"
	Collector   = "system:serviceaccount:kube-system:generic-garbage-collector"
	ReplicaSets = "system:serviceaccount:kube-system:replicaset-controller"
)

// A Change turns one write into another.
type Change func(*policy.Write)

// New returns Runner's creation of the pod team-a/web, with some changes.
func New(changes ...Change) *policy.Write {
	w := &policy.Write{
		User: Runner, Groups: policy.ImpliedGroups(Runner), Operation: v1alpha1.OperationCreate,
		Resource: policy.Resource{Name: "pods"}, Namespace: "team-a", Name: "web", Object: &policy.Object{Size: 100},
	}
	for _, change := range changes {
		change(w)
	}
	return w
}

// By sets the user, who has the given groups and those that the name implies.
func By(user string, groups ...string) Change {
	return func(w *policy.Write) { w.User, w.Groups = user, append(policy.ImpliedGroups(user), groups...) }
}

// In sets the namespace.
func In(namespace string) Change { return func(w *policy.Write) { w.Namespace = namespace } }

// Named sets the name of the object.
func Named(name string) Change { return func(w *policy.Write) { w.Name = name } }

// To sets the operation and the resource, which may have a subresource.
func To(operation v1alpha1.Operation, group, resource string) Change {
	name, subresource, _ := strings.Cut(resource, "/")
	return func(w *policy.Write) {
		w.Operation, w.Resource = operation, policy.Resource{Group: group, Name: name, Subresource: subresource}
	}
}

// Objects sets the new and the old object.
func Objects(object, old *policy.Object) Change {
	return func(w *policy.Write) { w.Object, w.OldObject = object, old }
}

// OwnedBy gives the new object a ReplicaSet as its owner.
func OwnedBy(name string) Change {
	return Objects(&policy.Object{Owner: policy.Owner{Kind: "ReplicaSet", Name: name}}, nil)
}

// Propagating sets what a deletion asks for the object's dependents.
func Propagating(propagation metav1.DeletionPropagation) Change {
	return func(w *policy.Write) { w.Propagation = propagation }
}
