package history

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/internal/policy"
)

// tenantShare is the part of the rows that one namespace, or the accounts of one namespace, may take.
const tenantShare = 8

// Fold returns at most so many flows, with the same total. Half of them are the heaviest as they
// are. The rest are summed up with fewer and fewer names. So a namespace that many accounts
// write to keeps its name, and so does an account that writes to many namespaces.
func Fold(flows []Flow, most int) []Flow {
	if len(flows) <= most {
		return flows
	}
	weight := Weight(Total(flows))
	var kept []Flow
	for _, pass := range []struct {
		rows  int
		keyOf func(Key) Key
	}{
		{(most - 1) / 2, wholeKey},
		{(most - 1) / 6, func(k Key) Key { k.Writer = Others; return k }},
		{(most - 1) / 6, func(k Key) Key { k.Namespace = Others; return k }},
		{(most - 1) / 6, func(k Key) Key { k.Writer, k.Namespace = Others, Others; return k }},
	} {
		sums := Sum(flows, pass.keyOf)
		SortBy(sums, weight)
		taken := map[Key]bool{}
		for _, f := range takeFairly(sums, pass.rows) {
			kept, taken[f.Key] = append(kept, f), true
		}
		flows = slices.DeleteFunc(slices.Clone(flows), func(f Flow) bool { return taken[pass.keyOf(f.Key)] })
	}
	if len(flows) > 0 {
		kept = append(kept, Flow{Key{Others, Others, Others, Others}, Total(flows)})
	}
	return Sum(kept, wholeKey)
}

// takeFairly returns the first flows, but no more than its share for each tenant.
func takeFairly(flows []Flow, most int) (taken []Flow) {
	share, targets, homes := max(2, most/tenantShare), map[string]int{}, map[string]int{}
	isFull := func(rows map[string]int, tenant string) bool {
		return tenant != "" && tenant != Others && rows[tenant] >= share
	}
	for _, f := range flows {
		if len(taken) == most {
			break
		}
		home, _, _ := policy.ServiceAccount(f.Writer)
		if home = cmp.Or(home, f.Writer); policy.IsWorkloadController(f.Writer) {
			home = "" // it writes for the namespace
		}
		if !isFull(targets, f.Namespace) && !isFull(homes, home) {
			taken = append(taken, f)
			targets[f.Namespace]++
			homes[home]++
		}
	}
	return taken
}
