package losses

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/clause"
)

// IsOf holds for the writes to the resources of some kinds.
func IsOf(kinds ...Kind) clause.Clause {
	byGroup := map[string][]string{}
	for _, r := range Resources(kinds...) {
		byGroup[r.Group] = append(byGroup[r.Group], r.Name)
	}
	var groups []clause.Clause
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		groups = append(groups, clause.All(clause.APIGroup(group), clause.ResourceName(byGroup[group]...)))
	}
	return clause.Any(groups...)
}

// CostsCEL is the table of prices for the API server, which has only the object to go by. It returns
// an expression that is false for each delete which the object itself shows to be free. It takes a
// delete whose oldObject has metadata and is not terminating, and cannot fail on one. A property holds it to PriceOf.
//
// CEL has no clock, so an object is old if it was created by a given time. The API server writes
// every time in UTC and to the second, so times compare as text, which cannot fail as parsing can.
func CostsCEL(createdBy time.Time, byProtectedWriter clause.Clause) string {
	const metadata = "oldObject.metadata"
	hasCondition := func(kind string) string {
		return `oldObject.?status.?conditions.orValue([]).exists(c, c.?type.orValue("") == "` + kind + `" && c.?status.orValue("") == "True")`
	}
	finished := []string{
		`oldObject.status.?phase.orValue("") in ` + clause.List(policy.FinalPhases()),
		`request.resource.resource.endsWith("` + policy.BackupSuffix + `") && oldObject.status.?state.orValue("") in ` + clause.List(policy.FinalStates()),
	}
	for _, field := range policy.FinishTimes() {
		finished = append(finished, `oldObject.status.?`+field+`.orValue("") != ""`)
	}
	free := []string{
		fmt.Sprintf(`(type(dyn(%[1]s.?creationTimestamp.orValue(""))) == string && %[1]s.?creationTimestamp.orValue("") > %[2]q)`, metadata, createdBy.UTC().Format(time.RFC3339)),
		clause.User(policy.NamespaceController).CEL(),
		metadata + `.?labels[?` + strconv.Quote(v1alpha1.DisposableLabel) + `].orValue("") == "true"`,
		"(" + IsOf(Configuration).CEL() + " && " + metadata + `.?name.orValue("").startsWith("` + HelmRecordPrefix + `"))`,
		"(" + IsOf(Node).CEL() + " && (oldObject.?spec.?unschedulable.orValue(false) || !" + hasCondition("Ready") + "))",
		"(" + clause.Resource("jobs", "batch").CEL() + " && " + hasCondition("Failed") + ")",
		"(has(oldObject.status) && type(oldObject.status) == map && (" + strings.Join(finished, " || ") + "))",
		clause.All(byProtectedWriter, clause.Not(IsOf(Definition, Namespace, Workload, Claim))).CEL(),
		"(" + clause.Not(clause.Any(IsOf(Definition, Namespace), clause.All(IsOf(Claim), clause.Not(clause.User(policy.Collectors()...))))).CEL() +
			" && (" + FirstOwnerCEL + ` != "" || ` + metadata + `.?generateName.orValue("") != ""))`,
	}
	return "!(" + strings.Join(free, " || ") + ")"
}

// FirstOwnerCEL is the UID of a delete's policy.Deleted.Owner, or "".
const FirstOwnerCEL = `oldObject.metadata.?ownerReferences[?0].?uid.orValue("")`
