package explain

import (
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
)

const askDryRun = "To learn whether it would refuse the write now, make the write with --dry-run=server."

// describeGuard adds to the storage guard's state whether it can refuse a write. The guard may be nil.
func describeGuard(guard *policy.Policy, state string, w *policy.Write, exemptions *exemption.Table) string {
	var verdict string
	switch {
	case w.Operation == "":
		return ""
	case guard == nil:
	case guard.Err != nil:
		verdict = "The storage guard is invalid, and refuses nothing."
	case !exemptions.Guards(w, exemptions.Reason(w)) || w.Operation == v1alpha1.OperationConnect || w.Resource.Subresource == "token":
		verdict = "The storage guard does not see this write."
	case w.Operation == v1alpha1.OperationDelete || w.Resource.IsEviction():
		verdict = "The storage guard lets a deletion pass. It only paces those of many objects with finalizers, while etcd is nearly full."
	case guard.ExcludedSubjects.Name(w):
		verdict = "The storage guard never refuses this writer, who is in its excludeSubjects."
	case guard.Enforces():
		verdict = "The storage guard sees this write. " + askDryRun
	default:
		verdict = "The storage guard sees this write, but refuses nothing in mode " + string(guard.Mode) + "."
	}
	return strings.TrimSpace(state + " " + verdict)
}
