package policytest

import (
	"strings"

	"pgregory.net/rapid"

	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/writes"
)

// Draw draws a policy of either kind, over the names that writes.Draw uses.
func Draw(t *rapid.T, name string) *policy.Policy {
	pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	list := func(most int, item func() string) string {
		items := make([]string, rapid.IntRange(1, most).Draw(t, "length"))
		for i := range items {
			items[i] = item()
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	rule := func() string {
		return "{apiGroups: " + pick("groups", `["*"]`, `["*"]`, `[""]`, `["", apps]`, "[events.k8s.io]", "[example.com]") +
			", resources: " + pick("resources", `["*/*"]`, `["*"]`, "[pods, events]", `["*", "*/status"]`, "[events/*, pods/*]", "[namespaces, leases]", "[deployments/scale]",
			"[nodes/*, serviceaccounts/token, tokenreviews, clusterroles]") +
			", operations: " + pick("operations", `["*"]`, "[CREATE]", "[UPDATE, DELETE]", "[CONNECT]") + "}"
	}
	subject := func() string {
		return pick("subject", "{kind: User, name: dev}", `{kind: User, name: "*a*"}`, "{kind: Group, name: ops}", `{kind: Group, name: "system:*"}`,
			`{kind: ServiceAccount, namespace: team-a, name: "runner*"}`, `{kind: ServiceAccount, namespace: "*", name: runner-1}`,
			`{kind: ServiceAccount, namespace: "*", name: "*"}`)
	}

	spec := "resourceRules: " + list(2, rule)
	if rapid.Bool().Draw(t, "has subjects") {
		spec += ", subjects: " + list(3, subject)
	}
	if rapid.IntRange(0, 3).Draw(t, "excludes subjects") == 3 {
		spec += ", excludeSubjects: " + list(2, subject)
	}
	if rapid.IntRange(0, 3).Draw(t, "excludes rules") == 3 {
		spec += ", excludeResourceRules: " + list(1, rule)
	}
	if rapid.IntRange(0, 3).Draw(t, "is in bytes") == 3 {
		spec += ", unit: KiB"
	}
	if p := Compile("", name, spec+", includeProtected: true"); p.Err == nil && rapid.Bool().Draw(t, "includes protected writes") {
		return p
	}
	return Compile(pick("namespace", "", "team-a", "team-b", "kube-system"), name, spec)
}

// DrawExemptions draws the table of an installation with some values set, in a
// cluster with some products.
func DrawExemptions(t *rapid.T) *exemption.Table {
	var p exemption.Protection
	if !rapid.Bool().Draw(t, "replaces the defaults") {
		p = exemption.DefaultProtection()
	}
	some := func(label string, names ...string) []string {
		return rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(names), writes.OddText()), 0, 1).Draw(t, label)
	}
	users, groups := []string{writes.ReplicaSets, "dev", "system:*"}, []string{"ops", "system:serviceaccounts:*"}
	namespaces := []string{"team-b", "kube-*", "*", ""}
	p.Users, p.ExtraUsers = append(p.Users, some("users", users...)...), some("extra users", users...)
	p.Groups, p.ExtraGroups = append(p.Groups, some("groups", groups...)...), some("extra groups", groups...)
	p.Namespaces, p.ExtraNamespaces = append(p.Namespaces, some("namespaces", namespaces...)...), some("extra namespaces", namespaces...)
	if rapid.IntRange(0, 3).Draw(t, "lists its infrastructure") == 3 {
		p.Infrastructure = some("infrastructure", namespaces...)
	}
	p.OwnNamespace, p.OwnName, p.OwnUser = "sluice-system", "sluice", "system:serviceaccount:sluice-system:sluice"
	return exemption.NewTable(p, some("API groups", "config.openshift.io"))
}
