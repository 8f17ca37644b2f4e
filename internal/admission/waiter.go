package admission

import (
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// A waiter is the party that a wait falls on.
type waiter struct {
	namespace string

	// controller is set if the writer probably serves many tenants.
	controller string

	// owner or object says what the controller's worker is busy with.
	owner  policy.Owner
	object object
}

type object struct {
	resource policy.Resource
	name     string
}

func waiterOf(w *policy.Write) waiter {
	party := waiter{namespace: w.TargetNamespace()}
	if !isSharedController(w) {
		return party
	}
	party.controller = w.User

	// One worker makes all the children of an owner, often several at once. A
	// workload controller's worker also updates and deletes its owner's pods. Any
	// other write, such as that of a status, may have a worker to itself.
	forOwner := w.Operation == v1alpha1.OperationCreate || w.Resource.Name == "pods" && policy.IsWorkloadController(w.User)
	if owner := w.Owner(); forOwner && owner != (policy.Owner{}) {
		party.owner = owner
	} else {
		party.object = object{w.Resource, w.Name}
	}
	return party
}

func isSharedController(w *policy.Write) bool {
	switch manager := w.FieldManager; {
	case manager == "kustomize-controller", manager == "helm-controller", manager == "argocd-controller":
		return true // Flux and Argo CD can act as a user, or as an account of the tenant's own
	case manager == "helm", strings.HasPrefix(manager, "kubectl"):
		return false // nobody else waits behind a CI job
	}
	home, _, ok := policy.ServiceAccount(w.User)
	return ok && home != w.TargetNamespace()
}
