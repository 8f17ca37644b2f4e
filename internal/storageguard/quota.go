package storageguard

import (
	"slices"
	"strings"
)

// The sources of a quota, besides the names of platforms.
const (
	SourceSpec    = "Spec"
	SourceAssumed = "Assumed"
)

// A Platform is what a cluster shows of who runs it.
type Platform struct {
	// Version is the API server's, as in v1.34.1-eks-1a2b3c.
	Version   string
	APIGroups []string
	// SystemLabels are those of the namespace kube-system.
	SystemLabels map[string]string
}

// Quota returns the stated quota, or else that of the platform, or else etcd's default.
// The clouds give theirs in GB, and the smaller meaning of that is the safe one.
func (p Platform) Quota(stated int64) (quota int64, source string) {
	switch {
	case stated > 0:
		return stated, SourceSpec
	case strings.Contains(p.Version, "-eks-"):
		return 8e9, "EKS"
	case strings.Contains(p.Version, "-gke."):
		return 6e9, "GKE"
	case p.SystemLabels["kubernetes.azure.com/managedby"] == "aks":
		return 8e9, "AKS"
	case slices.Contains(p.APIGroups, "config.openshift.io"):
		return 8 << 30, "OpenShift"
	}
	return 2 << 30, SourceAssumed
}
