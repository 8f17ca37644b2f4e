package pacing

import (
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// A waiter is who would be kept waiting by a hold or a Retry-After.
type waiter struct {
	namespace string

	// controller is the writer's name if its sleep could delay other tenants, and otherwise empty.
	controller string

	// owner or object says what the controller's worker is busy with.
	owner  policy.Owner
	object object
}

type object struct {
	resource policy.Resource
	name     string
}

// waiterOf returns who would wait for the budgets that a write has under some policies.
func waiterOf(w *policy.Write, policies ...*policy.Policy) waiter {
	who := waiter{namespace: w.TargetNamespace()}
	if !sleepDelaysOthers(w, policies) {
		return who
	}
	who.controller = w.User

	// One worker makes all the children of an owner, often several at once. A
	// workload controller's worker also updates and deletes its owner's pods. Any
	// other write, such as that of a status, may have a worker to itself.
	forOwner := w.Operation == v1alpha1.OperationCreate || w.Resource.Name == "pods" && policy.IsWorkloadController(w.User)
	if owner := w.Owner(); forOwner && owner != (policy.Owner{}) {
		who.owner = owner
	} else {
		who.object = object{w.Resource, w.Name}
	}
	return who
}

// sleepDelaysOthers reports whether the writer probably serves other tenants too, and
// could write for them in the time that it would wait for these policies.
func sleepDelaysOthers(w *policy.Write, policies []*policy.Policy) bool {
	switch manager := w.FieldManager; {
	case manager == "kustomize-controller", manager == "helm-controller", manager == "argocd-controller":
		// Flux and Argo CD can act as each tenant's own account, so no one budget covers them.
		return true
	case manager == "helm", strings.HasPrefix(manager, "kubectl"):
		return false // nobody else waits behind a CI job
	}
	home, _, isAccount := policy.ServiceAccount(w.User)
	if !isAccount || home == w.TargetNamespace() {
		return false
	}
	return slices.ContainsFunc(policies, func(p *policy.Policy) bool { return !p.CoversWriter(w) })
}
