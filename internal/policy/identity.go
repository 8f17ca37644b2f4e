package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
)

const serviceAccountPrefix = "system:serviceaccount:"

// ServiceAccount splits the username of a service account.
func ServiceAccount(user string) (namespace, name string, ok bool) {
	rest, ok := strings.CutPrefix(user, serviceAccountPrefix)
	if !ok {
		return "", "", false
	}
	return strings.Cut(rest, ":")
}

// ServiceAccountUser returns the username of a service account.
func ServiceAccountUser(namespace, name string) string {
	return serviceAccountPrefix + namespace + ":" + name
}

// SubjectOf returns the subject that names a user. A name that only looks like a service account's is a User.
func SubjectOf(user string) v1alpha1.Subject {
	if namespace, name, ok := ServiceAccount(user); ok && len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) == 0 {
		return v1alpha1.Subject{Kind: v1alpha1.SubjectServiceAccount, Namespace: namespace, Name: name}
	}
	return v1alpha1.Subject{Kind: v1alpha1.SubjectUser, Name: user}
}

// ImpliedGroups returns the groups that a user has, going by the name alone.
func ImpliedGroups(user string) []string {
	if user == "system:anonymous" {
		return []string{"system:unauthenticated"}
	}
	if strings.HasPrefix(user, "system:node:") {
		return []string{"system:nodes", "system:authenticated"}
	}
	if namespace, _, ok := ServiceAccount(user); ok {
		return []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"}
	}
	return []string{"system:authenticated"}
}

// WorkloadControllers returns the users that make pods for every tenant.
func WorkloadControllers() []string {
	const prefix = serviceAccountPrefix + "kube-system:"
	return []string{
		prefix + "cronjob-controller",
		prefix + "daemon-set-controller",
		prefix + "deployment-controller",
		prefix + "job-controller",
		prefix + "replicaset-controller",
		prefix + "replication-controller",
		prefix + "statefulset-controller",
	}
}

// IsWorkloadController reports whether a user is one of WorkloadControllers.
func IsWorkloadController(user string) bool {
	return strings.HasSuffix(user, "-controller") && slices.Contains(WorkloadControllers(), user)
}

// NamespaceController is the user that empties a namespace once it is deleted.
const NamespaceController = serviceAccountPrefix + "kube-system:namespace-controller"

// Collectors returns the users that the garbage collector writes as. The second is that of
// every controller, where kube-controller-manager gives them no accounts of their own.
func Collectors() []string {
	return []string{serviceAccountPrefix + "kube-system:generic-garbage-collector", "system:kube-controller-manager"}
}

// IsCollector reports whether a user is one of Collectors.
func IsCollector(user string) bool { return slices.Contains(Collectors(), user) }
