package exemption

import (
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
)

// The storage guard reaches further than a policy, because anybody's bytes can fill etcd.
// It takes in every write that has no Reason, and those with one that are not vital and
// are not made by a node or by the control plane.

// guardedClause takes the clauses for the vital writes, for the protected writers, and for the plugins.
func guardedClause(p *Protection, vital, protectedWriter, plugin clause.Clause) clause.Clause {
	addOn := clause.All(accountsOf([]string{"kube-system"}), clause.Not(kubernetesController()))
	tenantPolicy := clause.All(
		clause.Resource("ratelimitpolicies", v1alpha1.GroupName), clause.Operation(v1alpha1.OperationCreate, v1alpha1.OperationUpdate), clause.Not(bySluice(p)),
	)
	return clause.All(clause.Any(clause.Not(protectedWriter), addOn, plugin), clause.Any(clause.Not(vital), tenantPolicy))
}

// kubernetesController holds for the accounts of kube-controller-manager and of a cloud's
// controller manager, apart from the workload controllers. A pattern would not do, because
// many add-ons are named for a controller too.
func kubernetesController() clause.Clause {
	names := []string{
		"attachdetach-controller", "bootstrap-signer", "certificate-controller", "cloud-controller-manager", "cloud-provider",
		"clusterrole-aggregation-controller", "device-taint-eviction-controller", "disruption-controller", "endpoint-controller",
		"endpointslice-controller", "endpointslicemirroring-controller", "ephemeral-volume-controller", "expand-controller",
		"generic-garbage-collector", "horizontal-pod-autoscaler", "kube-apiserver-serving-clustertrustbundle-publisher", "kube-proxy",
		"legacy-service-account-token-cleaner", "namespace-controller", "node-controller", "persistent-volume-binder",
		"pod-garbage-collector", "podcertificaterequestcleaner", "pv-protection-controller", "pvc-protection-controller",
		"resource-claim-controller", "resourcequota-controller", "root-ca-cert-publisher", "route-controller",
		"selinux-warning-controller", "service-account-controller", "service-cidrs-controller", "service-controller",
		"storage-version-migrator-controller", "token-cleaner", "ttl-after-finished-controller", "ttl-controller",
		"validatingadmissionpolicy-status-controller", "volumeattributesclass-protection-controller",
	}
	return systemAccounts(names...)
}

// pluginClause holds for the accounts of network and storage plugins. OpenShift's
// infrastructure is its control plane, which the guard never sees.
func pluginClause(infrastructure []string) clause.Clause {
	return clause.Any(
		nodeNetworkPlugin(),
		accountsOf(slices.DeleteFunc(slices.Clone(infrastructure), func(namespace string) bool { return namespace == openShiftNamespaces })),
		systemAccounts("*csi*", "*cni*", "antrea*", "aws-node", "calico*", "canal", "cilium*", "flannel", "kindnet", "kube-ovn*", "kube-router", "multus*"),
	)
}

func systemAccounts(names ...string) clause.Clause {
	users := make([]string, len(names))
	for i, name := range names {
		users[i] = policy.ServiceAccountUser("kube-system", name)
	}
	return clause.User(users...)
}

// Guards reports whether the storage guard sees a write that has the given Reason, or none.
func (t *Table) Guards(w *policy.Write, reason Reason) bool {
	return reason == "" || t.guarded.Holds(w)
}

// GuardedClause holds for the writes with a Reason that the storage guard sees.
func (t *Table) GuardedClause() clause.Clause { return t.guarded }

// IsPlugin reports whether a write is made by a network or a storage plugin.
func (t *Table) IsPlugin(w *policy.Write) bool { return t.plugins.Holds(w) }
