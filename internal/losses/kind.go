package losses

import (
	"slices"
	"strconv"
	"strings"

	"sluice.dev/sluice/internal/policy"
)

// A Kind is a class of resources that the prices tell apart. Its value is its name in a message.
type Kind string

// The kinds. Every other resource is of kind Other.
const (
	Namespace     Kind = "namespace"
	Definition    Kind = "CRD"
	Node          Kind = "node"
	Workload      Kind = "workload"
	Claim         Kind = "claim"
	Snapshot      Kind = "snapshot"
	Configuration Kind = "Secret or ConfigMap"
	Transient     Kind = "transient object"
	Other         Kind = "other object"
)

// A member is a resource, and its kind.
type member struct {
	group, resource string
	kind            Kind
}

func members() [20]member {
	return [...]member{
		{"", "pods", Transient},
		{"", "events", Transient},
		{policy.EventsGroup, "events", Transient},
		{"coordination.k8s.io", "leases", Transient},
		{"certificates.k8s.io", "certificatesigningrequests", Transient},
		{"certificates.k8s.io", "podcertificaterequests", Transient},
		{"cert-manager.io", "certificaterequests", Transient},
		// A storage plugin may delete these itself, whenever a pod moves.
		{"storage.k8s.io", "volumeattachments", Transient},

		{"", "secrets", Configuration},
		{"", "configmaps", Configuration},
		{"", "namespaces", Namespace},
		{"apiextensions.k8s.io", "customresourcedefinitions", Definition},
		{"", "nodes", Node},
		{"apps", "deployments", Workload},
		{"apps", "statefulsets", Workload},
		{"apps", "daemonsets", Workload},
		{"", "persistentvolumeclaims", Claim},
		{"snapshot.storage.k8s.io", "volumesnapshots", Snapshot},
		// The snapshot controller deletes these two along with a snapshot.
		{"snapshot.storage.k8s.io", "volumesnapshotcontents", Snapshot},
		{"groupsnapshot.storage.k8s.io", "volumegroupsnapshotcontents", Snapshot},
	}
}

// KindOf returns the kind of a resource.
func KindOf(r policy.Resource) Kind {
	for _, m := range members() {
		if m.resource == r.Name && m.group == r.Group {
			return m.kind
		}
	}
	return Other
}

// Resources returns those of some kinds.
func Resources(kinds ...Kind) (resources []policy.Resource) {
	for _, m := range members() {
		if slices.Contains(kinds, m.kind) {
			resources = append(resources, policy.Resource{Group: m.group, Name: m.resource})
		}
	}
	return resources
}

// MajorKinds returns the kinds that people must hear of first when objects are lost.
func MajorKinds() []Kind { return []Kind{Namespace, Definition, Node, Workload, Claim} }

// Summarize counts the objects that were deleted, as in "21 workloads and 104 other objects".
// It takes the resource of each, and returns "" for none.
func Summarize(deleted []policy.Resource) string {
	counts := map[Kind]int{}
	for _, resource := range deleted {
		counts[KindOf(resource)]++
	}
	var phrases []string
	others := len(deleted)
	for _, kind := range MajorKinds() {
		if counts[kind] > 0 {
			phrases, others = append(phrases, count(counts[kind], string(kind))), others-counts[kind]
		}
	}
	switch {
	case others > 0 && len(phrases) == 0:
		return count(others, "object")
	case others > 0:
		phrases = append(phrases, count(others, string(Other)))
	}
	if last := len(phrases) - 1; last > 0 {
		return strings.Join(phrases[:last], ", ") + " and " + phrases[last]
	}
	return strings.Join(phrases, "")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
