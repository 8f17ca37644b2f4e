package policy

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// An Object is the metadata of what is written.
type Object struct {
	UID             string
	ResourceVersion string
	Labels          map[string]string
	Owner           Owner
	Finalizers      int // how many different ones
	Terminating     bool
	InGracePeriod   bool
	// Orphans and Foreground mark the finalizers that a deletion's Propagation adds or removes.
	Orphans, Foreground bool
	// Size is the length of the object's JSON, or zero if that is not known.
	Size int
}

// An Owner is an object's controller. The zero value is none.
type Owner struct {
	Kind, Name string
}

// ControllerOf returns the owner that controls an object, if one does.
func ControllerOf(owners []metav1.OwnerReference) Owner {
	for i := range owners {
		if o := &owners[i]; ptr.Deref(o.Controller, false) {
			return Owner{Kind: o.Kind, Name: o.Name}
		}
	}
	return Owner{}
}

// Labels returns the labels of the new object, which it decodes on first use.
func (w *Write) Labels() map[string]string {
	if w.Object == nil {
		return nil
	}
	if c := &w.Content; c.ReadLabels != nil {
		w.Object.Labels, c.ReadLabels = c.ReadLabels(c.Object), nil
	}
	return w.Object.Labels
}

// Owner returns the owner of the new object, which it decodes on first use, or else of the old one.
func (w *Write) Owner() Owner {
	if c := &w.Content; c.ReadOwner != nil {
		w.Object.Owner, c.ReadOwner = c.ReadOwner(c.Object), nil
	}
	switch {
	case w.Object != nil && w.Object.Owner != Owner{}:
		return w.Object.Owner
	case w.OldObject != nil:
		return w.OldObject.Owner
	}
	return Owner{}
}
