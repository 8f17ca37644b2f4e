package clause

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// Each clause here takes patterns, in which * is any text, and holds if the
// write fits one of them.
//
// Under failurePolicy: Ignore, a match condition that fails to evaluate silently
// skips the webhook. So the CEL gives a default to every field that can be absent
// from a request.

// User tests the username.
func User(patterns ...string) Clause {
	return fits(`request.userInfo.?username.orValue("")`, func(w *policy.Write) string { return w.User }, patterns)
}

// InGroup tests each of the user's groups.
func InGroup(patterns ...string) Clause {
	if len(patterns) == 0 {
		return Never
	}
	return test{cel: celGroups, patterns: newPatternSet(patterns)}
}

// APIGroup tests the API group of the resource.
func APIGroup(patterns ...string) Clause {
	return fits(`request.resource.group`, func(w *policy.Write) string { return w.Resource.Group }, patterns)
}

// ResourceName tests the plural name of the resource, without its subresource.
func ResourceName(patterns ...string) Clause {
	return fits(`request.resource.resource`, func(w *policy.Write) string { return w.Resource.Name }, patterns)
}

// Subresource tests the subresource, which is "" for the resource itself.
func Subresource(patterns ...string) Clause {
	return fits(`request.?subResource.orValue("")`, func(w *policy.Write) string { return w.Resource.Subresource }, patterns)
}

// Resource holds for a resource and its subresources, in any of the API groups.
func Resource(name string, groups ...string) Clause {
	return All(ResourceName(name), APIGroup(groups...))
}

// Name tests the name of the object. In the deletion of a collection, the API
// server gives the CEL no name, so it holds only in Go.
func Name(patterns ...string) Clause {
	return fits(`request.?name.orValue("")`, func(w *policy.Write) string { return w.Name }, patterns)
}

// Operation tests the operation.
func Operation(operations ...v1alpha1.Operation) Clause {
	patterns := make([]string, len(operations))
	for i, operation := range operations {
		patterns[i] = string(operation)
	}
	return fits(`request.operation`, func(w *policy.Write) string { return string(w.Operation) }, patterns)
}

// RequestNamespace tests the namespace as the API server reports it. That is ""
// for a cluster-scoped write, but for a Namespace object it is the object's name.
func RequestNamespace(patterns ...string) Clause {
	return fits(`request.?namespace.orValue("")`, func(w *policy.Write) string { return w.Namespace }, patterns)
}

// IsNamespaceObject holds for a write to a Namespace.
func IsNamespaceObject() Clause { return Resource("namespaces", "") }

// IsNamespaced holds for a write that has a Write.TargetNamespace.
func IsNamespaced() Clause { return Not(Any(RequestNamespace(""), IsNamespaceObject())) }
