package policy

import "slices"

// A Resource is what a write goes to.
type Resource struct {
	Group, Name, Subresource string
}

// EventsGroup is the second API group that serves the core group's Events.
const EventsGroup = "events.k8s.io"

// IsEvents reports whether r is Events, in either API group.
func (r Resource) IsEvents() bool {
	return r.Name == "events" && (r.Group == "" || r.Group == EventsGroup)
}

// IsNamespaces reports whether r is Namespaces, or one of their subresources.
func (r Resource) IsNamespaces() bool { return r.Group == "" && r.Name == "namespaces" }

// IsEviction reports whether r is the eviction of pods.
func (r Resource) IsEviction() bool { return r == Resource{Name: "pods", Subresource: "eviction"} }

// IsConnection reports whether r is one of the subresources that admission sees
// as CONNECT, whatever the verb.
func (r Resource) IsConnection() bool {
	return r.Group == "" && slices.Contains([]string{"exec", "attach", "portforward", "proxy"}, r.Subresource)
}

// Qualified names the resource as kubectl does, without its subresource.
func (r Resource) Qualified() string {
	if r.Group == "" || r.IsEvents() {
		return r.Name
	}
	return r.Name + "." + r.Group
}

func (r Resource) String() string {
	if r.Subresource == "" {
		return r.Qualified()
	}
	return r.Qualified() + "/" + r.Subresource
}
