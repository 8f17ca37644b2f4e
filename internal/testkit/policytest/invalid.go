package policytest

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
)

// Invalid returns a table entry for each of many mistakes: a manifest, and the
// words that must name the cause.
func Invalid() (entries []TableEntry) {
	add := func(kind, spec, cause string) {
		manifest := fmt.Sprintf("apiVersion: sluice.dev/v1alpha1\nkind: %s\nmetadata: {name: invalid}\nspec: {%s}\n", kind, spec)
		entries = append(entries, Entry(kind+" with "+spec, manifest, cause))
	}
	const valid = "limit: 1, period: 1m, "
	for _, mistake := range [][2]string{
		{"limit: 1, period: 1d", "write 24h"},
		{"limit: 1, period: 0s", "from 1s to 24h"},
		{"limit: 1, period: 9999999h", "from 1s to 24h"},
		{"limit: 1, period: 24h1s", "from 1s to 24h"},
		{"limit: 1, period: 500ms", "whole hours, minutes and seconds"},
		{"limit: 1, period: 60", "spec.period in body must be of type string"},
		{`limit: 1, period: "60"`, "such as 90s"},
		{"period: 1m", "spec.limit: Required value"},
		{"limit: -1, period: 1m", "greater than or equal to 0"},
		{"limit: 1000001, period: 1m", "less than or equal to"},
		{"limit: 1, period: 24h, burst: 31", "refill within 30 days"},
		{valid + "algorithm: tokenbucket", `supported values: "TokenBucket"`},
		{valid + "algorithm: FixedWindow, burst: 2", "only TokenBucket and LeakyBucket have a burst"},
		{valid + "maxRetryAfter: 61s", "no longer than period"},
		{valid + "maxRetryAfter: 1d", "such as 30s or 5m"},
		{valid + "maxRetryAfter: 9999999h", "such as 30s or 5m"},
		{valid + "unit: GiB", `supported values: "Requests", "KiB", "MiB"`},
		{"limit: 977, period: 1m, unit: MiB", "976 MiB at most"},
		{valid + "unit: MiB, overrides: [{name: a, limit: 2, burst: 977, subjects: [{kind: User, name: a}]}]", "976 MiB at most"},
		{valid + "unit: Losses", "only a ClusterRateLimitPolicy can count Losses"},
		{valid + "olderThan: 24h", "write unit: Losses, or remove olderThan"},
		{valid + "per: [user]", "write User, Namespace"},
		{valid + `per: ["NamespaceLabel: tenant"]`, "no space before it"},
		{valid + `per: ["ObjectLabel:"]`, "as in NamespaceLabel:tenant"},
		{valid + "matchConditions: [{name: a, expression: 'true'}]", "only a ClusterRateLimitPolicy can have matchConditions"},
		{valid + "includeProtected: true, resourceRules: [{resources: [pods]}]", "only a ClusterRateLimitPolicy can have includeProtected"},
		{valid + "lockout: 1h", "only a ClusterRateLimitPolicy can have lockout"},
		{valid + "enforceWhen: {storageAbove: 6GB}", "such as 6Gi"},
		{valid + "enforceWhen: {storageAbove: 600m}", "such as 6Gi"},
		{valid + `enforceWhen: {storageAbove: "6"}`, "at least 1M"},
		{valid + "expiresAt: tomorrow", "must be of type date-time"},
		{valid + "message: " + strings.Repeat("x", 201), "200"},
		{valid + "slots: 2", "only SlidingWindow has slots"},
		{valid + "per: [Policy, User]", "write it alone"},
		{valid + "subjects: []", "leave it out to match everyone"},
		{valid + "subjects: [{kind: User, name: a, namespace: b}]", "only a ServiceAccount has a namespace"},
		{valid + "resourceRules: [{resources: [pods/exec]}]", "must name its operations"},
		{valid + `resourceRules: [{resources: ["*", pods]}]`, "'*' covers every resource"},
		{valid + "resourceRules: [{apiGroups: [apps/v1], resources: [deployments]}]", "without a version"},
		{valid + "resourceRules: [{resources: [pods], operations: [GET]}]", `Unsupported value: "GET"`},
		{valid + "objectSelector: {matchExpressions: [{key: a, operator: In}]}", "give values with In"},
		{valid + "namespaceSelector: {matchLabels: {a: b}}", "ClusterRateLimitPolicy"},
		{valid + "overrides: [{name: a, limit: 2}]", "say whom the override is for"},
		{valid + "overrides: [{name: a, limit: 2, subjects: [{kind: User, name: a}]}, {name: a, limit: 3, subjects: [{kind: User, name: b}]}]", "Duplicate value"},
		{valid + "brust: 2", `unknown field "spec.brust"`},
	} {
		add("RateLimitPolicy", mistake[0], mistake[1])
	}
	add("ClusterRateLimitPolicy", "limit: 0, period: 1m", "would refuse every create in the cluster")
	add("ClusterRateLimitPolicy", "limit: 0, period: 1m, namespaceSelector: {}", "would refuse every create in the cluster")
	add("ClusterRateLimitPolicy", valid+"subjects: [{kind: ServiceAccount, name: a}]", "give each ServiceAccount a namespace")
	for _, lockout := range []string{"1d", "0s", "25h", "untilreset"} {
		add("ClusterRateLimitPolicy", valid+"lockout: "+lockout, "write UntilReset, or a time from 1s to 24h")
	}
	for _, age := range []string{"7d", "8761h", "-1h", "500ms"} {
		add("ClusterRateLimitPolicy", valid+"unit: Losses, olderThan: "+age, "from 0s to 8760h")
	}
	for _, operations := range []string{"[CREATE]", `["*"]`, "[DELETE, UPDATE]"} {
		add("ClusterRateLimitPolicy", valid+"unit: Losses, resourceRules: [{resources: [secrets], operations: "+operations+"}]", "write operations: [DELETE]")
	}
	for _, wide := range []string{
		"", `, resourceRules: [{resources: [pods]}, {resources: ["*/status"], operations: [UPDATE]}]`,
		", subjects: [{kind: Group, name: 'system:nodes'}]", ", subjects: [{kind: ServiceAccount, namespace: kube-system, name: '*'}]",
	} {
		add("ClusterRateLimitPolicy", valid+"includeProtected: true"+wide, "this could stop the cluster")
	}
	return entries
}
