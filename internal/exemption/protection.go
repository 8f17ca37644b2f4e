package exemption

// Protection lists the writers and namespaces that an installation protects,
// beside the ones that are built in. In each entry, * matches any text.
type Protection struct {
	Users      []string
	Groups     []string
	Namespaces []string

	// The extra lists add to those above, so that a user need not repeat the defaults.
	ExtraUsers      []string
	ExtraGroups     []string
	ExtraNamespaces []string

	// Infrastructure lists the namespaces of the cluster's own machinery. Writes
	// in them are protected, and so are writes by their service accounts. If it
	// is nil, the list follows the API groups that the cluster serves.
	Infrastructure []string

	// OwnNamespace and OwnName say where Sluice is installed, and what its
	// cluster-scoped objects are called.
	OwnNamespace, OwnName string
	// OwnUser is the username of Sluice's service account.
	OwnUser string
}

// DefaultProtection returns the lists that a user can replace.
func DefaultProtection() Protection {
	return Protection{
		Users: []string{
			"system:apiserver",
			"system:kube-scheduler",
			"system:kube-controller-manager",
			"system:serviceaccount:kube-system:*",
			"eks:*",
			"aksService",
			"*@container-engine-robot.iam.gserviceaccount.com",
		},
		Groups:     []string{"system:nodes", "eks:managed"},
		Namespaces: []string{"kube-system", "kube-node-lease"},
	}
}
