package exemption

import (
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
)

// controlPlane holds for the users that the distributions' own components write
// as. Their administrators, such as system:admin on k3s and masterclient on AKS,
// are left out on purpose.
func controlPlane() clause.Clause {
	return clause.User(
		// Kubernetes and kubeadm
		"system:kube-proxy", "system:cloud-controller-manager", "system:konnectivity-server", "system:addon-manager",
		// k3s and RKE2
		"system:k3s-supervisor", "system:k3s-controller", "k3s-cloud-controller-manager",
		"system:rke2-supervisor", "system:rke2-controller", "rke2-cloud-controller-manager",
		// OpenShift, whose operators are service accounts in its infrastructure namespaces
		"system:kube-apiserver", "system:openshift-master",
		// GKE
		"system:gke-*", "system:gcp-controller-manager", "system:cluster-autoscaler", "system:maintenance-controller",
		"system:pdcsi-controller", "system:filestorecsi-controller", "system:snapshot-controller",
		"system:l4-lb-controller", "system:l7-lb-controller", "system:l7-lb-controller-neg", "system:controller:glbc",
		"system:managed-certificate-controller", "system:node-problem-detector", "system:vpa-recommender",
		"system:clustermetrics", "system:kubestore-collector", "system:resource-tracker", "system:metrics-server-nanny", "system:master-prom-to-sd-monitor",
		// EKS and AKS. The first two are in the default of protected.users too, but a user can replace that.
		"eks:*", "aksService", "hcpService",
	)
}

// nodeNetworkPlugin holds for OVN-Kubernetes and Multus, which have a certificate on each node. They
// write every pod's addresses into its status, and the pod does not start without that.
func nodeNetworkPlugin() clause.Clause { return clause.InGroup("system:ovn-nodes", "system:multus") }

// joiningNode holds for a node that does not have its own certificate yet.
func joiningNode() clause.Clause {
	return clause.Any(
		clause.InGroup("system:bootstrappers"),
		clause.User("kubelet-bootstrap", "kubelet-nodepool-bootstrap", "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper"),
		// GKE's kubelet and AKS's nodeclient are names that a person could have elsewhere.
		clause.All(clause.Resource("certificatesigningrequests", "certificates.k8s.io"), clause.User("kubelet", "nodeclient")),
	)
}

// openShiftReview holds for OpenShift's token and access reviews. Their API
// groups also have resources that are stored, and those stay limited.
func openShiftReview() clause.Clause {
	return clause.All(clause.APIGroup("oauth.openshift.io", "authorization.openshift.io", "security.openshift.io"), clause.ResourceName("*reviews"))
}

// ownObject holds for the cluster-scoped objects of the installation. Helm writes
// them while Sluice is down, in an uninstall or in the rollback of a broken release.
func ownObject(p *Protection) clause.Clause {
	if p.OwnName == "" {
		return clause.Never
	}
	roles := []string{p.OwnName, p.OwnName + "-viewer", p.OwnName + "-policy-viewer", p.OwnName + "-policy-editor", p.OwnName + "-grant-editor"}
	definitions := []string{
		"ratelimitpolicies." + v1alpha1.GroupName, "clusterratelimitpolicies." + v1alpha1.GroupName, "ratelimitgrants." + v1alpha1.GroupName,
		"ratelimitlockouts." + v1alpha1.GroupName, "storageguards." + v1alpha1.GroupName,
	}
	return clause.All(
		clause.Name(slices.Concat(roles, definitions, []string{p.OwnNamespace})...), // so that one test settles most writes
		clause.Any(
			clause.All(clause.Name(roles...), clause.ResourceName("clusterroles", "clusterrolebindings"), clause.APIGroup("rbac.authorization.k8s.io")),
			clause.All(clause.Name(definitions...), clause.Resource("customresourcedefinitions", "apiextensions.k8s.io")),
			clause.All(clause.Name(p.OwnName), clause.Resource("priorityclasses", "scheduling.k8s.io")),
			clause.All(clause.Name(p.OwnNamespace), clause.IsNamespaceObject()),
		))
}

const openShiftNamespaces = "openshift-*"

// infrastructureOf returns the namespaces of the products that serve these API
// groups. Without the product, a namespace of that name could be any tenant's.
func infrastructureOf(apiGroups []string) (namespaces []string) {
	serves := func(group string) bool { return slices.Contains(apiGroups, group) }
	// Flannel serves no group, but Kubernetes reserves the prefix of its namespace.
	namespaces = []string{"kube-flannel"}
	// Calico 3.32 can keep its data in projectcalico.org alone.
	if serves("crd.projectcalico.org") || serves("projectcalico.org") {
		namespaces = append(namespaces, "calico-system", "calico-apiserver", "tigera-operator")
	}
	if serves("cilium.io") {
		namespaces = append(namespaces, "cilium", "cilium-secrets", "cilium-spire")
	}
	if serves("config.openshift.io") {
		namespaces = append(namespaces, openShiftNamespaces)
	}
	return namespaces
}

// accountsOf holds for the service accounts of some namespaces.
func accountsOf(namespaces []string) clause.Clause {
	users := make([]string, len(namespaces))
	for i, namespace := range namespaces {
		users[i] = policy.ServiceAccountUser(namespace, policy.Wildcard)
	}
	return clause.User(users...)
}
