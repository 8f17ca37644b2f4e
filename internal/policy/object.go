package policy

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// MaxFinalizers is as far as an object's finalizers need to be counted.
const MaxFinalizers = 16

// An Object is the metadata of what is written.
type Object struct {
	UID             string
	ResourceVersion string
	// Labels is nil in a review. Read them through Write.Labels and Write.OldLabels.
	Labels        map[string]string
	Owner         Owner
	Finalizers    int // how many different ones, up to MaxFinalizers
	Terminating   bool
	InGracePeriod bool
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

// Labels returns the labels of the new object, which it reads on first use. They
// are empty if there is no such object.
func (w *Write) Labels() labels.Labels {
	if w.Content.labels == nil {
		w.Content.labels = w.Content.labelsOf(w.Object, w.Content.Object)
	}
	return w.Content.labels
}

// OldLabels is Labels for the old object.
func (w *Write) OldLabels() labels.Labels {
	if w.Content.oldLabels == nil {
		w.Content.oldLabels = w.Content.labelsOf(w.OldObject, w.Content.OldObject)
	}
	return w.Content.oldLabels
}

func (c *Content) labelsOf(object *Object, json []byte) labels.Labels {
	switch {
	case object == nil:
		return labels.Set(nil)
	case c.ReadLabels == nil:
		return labels.Set(object.Labels)
	}
	return c.ReadLabels(json)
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
