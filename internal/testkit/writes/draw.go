package writes

import (
	"pgregory.net/rapid"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// Draw draws a write from few enough names that it often meets a drawn policy.
// The names include those that are treated specially, and near misses of them.
func Draw(t *rapid.T) *policy.Write {
	resource := rapid.SampledFrom([][2]string{
		{"", "pods"}, {"", "pods/status"}, {"", "pods/exec"}, {"apps", "deployments"}, {"apps", "deployments/scale"},
		{"", "events"}, {policy.EventsGroup, "events"}, {"example.com", "events"}, {"", "namespaces"}, {"", "namespaces/status"},
		{"example.com", "namespaces"}, {"coordination.k8s.io", "leases"}, {"example.com", "leases"}, {"", "nodes/status"}, {"", "serviceaccounts/token"},
		{"authentication.k8s.io", "tokenreviews"}, {v1alpha1.GroupName, "ratelimitpolicies"},
		{"admissionregistration.k8s.io", "validatingwebhookconfigurations"},
		{"rbac.authorization.k8s.io", "clusterroles"}, {"oauth.openshift.io", "tokenreviews"}, {"certificates.k8s.io", "certificatesigningrequests"},
	}).Draw(t, "resource")
	operation := rapid.SampledFrom([]v1alpha1.Operation{"CREATE", "UPDATE", "DELETE", "CONNECT"}).Draw(t, "operation")
	namespace := rapid.SampledFrom([]string{"team-a", "team-b", "", "kube-system", "kube-system-2", "openshift-dns", "sluice-system"}).Draw(t, "namespace")
	if resource[0] == "" && (resource[1] == "namespaces" || resource[1] == "namespaces/status") && namespace == "" {
		namespace = "team-a" // the API server reports a Namespace as being in itself
	}
	user := rapid.OneOf(rapid.SampledFrom([]string{
		Runner, "dev", ReplicaSets, "system:serviceaccount:team-b:runner-1", "system:serviceaccount:kube-system:coredns",
		"system:serviceaccount:team-a:runner:x", "system:serviceaccount:team-a", "system:node:a", "eks:addon-manager", "",
		"system:serviceaccount:openshift-dns:dns", "system:k3s-supervisor", "kubelet", "system:apiserver",
	}), OddText()).Draw(t, "user")

	w := New(To(operation, resource[0], resource[1]), In(namespace), By(user), Named(rapid.SampledFrom([]string{"web", "sluice", ""}).Draw(t, "name")))
	if rapid.Bool().Draw(t, "has other groups") {
		w.Groups = rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom([]string{"ops", "system:nodes", "system:bootstrappers", "system:multus"}), OddText()), 0, 2).Draw(t, "groups")
	}
	return w
}

// OddText draws short names and patterns, with the characters that mean
// something in a pattern, a regular expression or a CEL string.
func OddText() *rapid.Generator[string] {
	return rapid.StringOfN(rapid.SampledFrom([]rune("aa**.\"\\\n'($é\u2028")), 1, 3, -1)
}
