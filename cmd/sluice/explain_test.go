package main

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("explain, from files,", func() {
	policies := clusterPolicy("jobs", `limit: 100, period: 10m, resourceRules: [{apiGroups: [batch], resources: [jobs]}],
			overrides: [{name: ci, subjects: [{kind: Group, name: "system:serviceaccounts:ci"}], limit: 1000, burst: 50}]`) +
		clusterPolicy("tenants", "limit: 5, period: 1s, per: [Namespace], mode: Audit, namespaceSelector: {matchLabels: {tier: tenant}}") +
		clusterPolicy("web", `limit: 1, period: 1s, per: [Owner], objectSelector: {matchLabels: {app: web}}, resourceRules: [{resources: ["*/*"], operations: ["*"]}]`) +
		"---\n{apiVersion: v1, kind: Namespace, metadata: {name: team-a, labels: {tier: tenant}}}"
	explain := func(args string) (string, error) {
		return run(policies, strings.Fields("explain -f - --as system:serviceaccount:ci:runner -n team-a "+args)...)
	}

	It("lists each policy with the field that decided, and the limit in force", func() {
		Expect(explain("create job")).To(Equal(`CREATE jobs.batch in namespace team-a by system:serviceaccount:ci:runner
Groups: system:serviceaccounts, system:serviceaccounts:ci, system:authenticated

POLICY    MODE      APPLIES   DECIDED BY            LIMIT                                BUDGET
jobs      Enforce   yes       spec.overrides[ci]    TokenBucket 1000 per 10m, burst 50   system:serviceaccount:ci:runner in namespace team-a
tenants   Audit     yes       spec.limit            TokenBucket 5 per 1s                 namespace team-a
web       Enforce   no        spec.objectSelector   -                                    -
`))
	})

	DescribeTable("says what a delete would cost in losses, as far as the object shows:", func(resource, metadata, want string) {
		args := []string{"explain", "-f", "-", "--as", "alice", "delete", resource}
		kinds := map[string]string{"pvc": "PersistentVolumeClaim", "deployments": "Deployment", "namespaces": "Namespace"}
		if metadata != "" {
			args = append(args, "--object", file("{apiVersion: v1, kind: "+kinds[resource]+", metadata: {name: a, "+metadata+"}}"))
		}
		Expect(run(clusterPolicy("losses", "unit: Losses, limit: 350, period: 1h"), args...)).To(And(ContainSubstring("350 Losses per 1h"), ContainSubstring("losses: "+want)))
	},
		Entry(nil, "pods", "", "The delete costs nothing, because objects of this resource come and go all day.\n"),
		Entry(nil, "pvc", "", "What the delete costs is not known, because that depends on the object"),
		Entry(nil, "pvc", "creationTimestamp: '2999-01-01T00:00:00Z'", "The delete costs nothing, because it is younger than 24h.\n"),
		Entry(nil, "deployments", "creationTimestamp: '2020-01-01T00:00:00Z'", "The delete costs 10, because it is a workload. That leaves out its namespace and any claims"),
		Entry(nil, "namespaces", "creationTimestamp: '2020-01-01T00:00:00Z'", "What the delete costs is not known, because that depends on what the namespace holds"),
	)

	DescribeTable("says", func(args, want string) { Expect(explain(args)).To(MatchRegexp(want)) },
		func(args, _ string) string { return "of " + args },
		Entry(nil, "create pods -n kube-system", "No policy can limit this: the namespace is in protected.namespaces"),
		Entry(nil, "create pods --protected-users=*:runner", "the user is in protected.users"),
		Entry(nil, "update leases", "Lease renewals"),
		Entry(nil, "list pods", "never sees reads"),
		Entry(nil, "get pods/exec", "^CONNECT pods/exec"),
		Entry(nil, "create nodes", `(?s)\(cluster-scoped\).*tenants +Audit +no +spec.namespaceSelector`),
		Entry(nil, "create pods -n other", "no file has Namespace other"),
		Entry(nil, "delete widgets.example.com -l app=web --owner Shop/a", "web +Enforce +yes .* Shop a in namespace team-a"),
		Entry(nil, "create jobs.v1.batch", "^CREATE jobs.batch"),
		Entry(nil, "create jobs.bacth", "jobs.bacth is not built in"),
		Entry(nil, "create jobs -o yaml", `(?s)limit: 1000\n.*override: ci\n`),
		Entry(nil, "create pods --as a\x1b[2J", `by "a\\x1b\[2J"`),
		Entry(nil, "create pods --as a\u009b -o json", `"user": "a\\u009b"`),
	)

	It("refuses what it would have to guess", func() {
		Expect(explain("create widgets")).Error().To(MatchError(ContainSubstring("widgets.example.com")))
		Expect(explain("delete pods/web")).Error().To(MatchError(ContainSubstring("write pods web")))
	})
})

var _ = DescribeTable("explain, of the fields that need more than a name,", func(spec, args, want string) {
	object := file("{kind: Secret, type: tls, metadata: {labels: {app: web}}, data: {k: " + strings.Repeat("x", 3000) + "}}")
	Expect(run(clusterPolicy("p", "limit: 5, period: 1h, "+spec), strings.Fields("explain -f - --as dev "+strings.ReplaceAll(args, "FILE", object))...)).To(MatchRegexp(want))
},
	Entry(nil, "unit: MiB", "create secrets", `(?s)5 MiB per 1h.*Give the object with --object`),
	Entry(nil, "unit: MiB", "create secrets --object FILE", "The write costs 4 KiB"),
	Entry(nil, `per: ["ObjectLabel:app", "UserExtra:repo"]`, "create secrets --object FILE --as-user-extra repo=shop", "app=web,repo=shop"),
	Entry(nil, `matchConditions: [{name: c, expression: "object.type == 'tls'"}]`, "create secrets", "cannot tell +spec.matchConditions"),
	Entry(nil, `matchConditions: [{name: c, expression: "object.type == 'tls'"}]`, "create secrets --object FILE", "yes +spec.limit"),
	Entry(nil, `matchConditions: [{name: c, expression: "object.spec.a"}]`, "create secrets --object FILE", "no such key: spec"),
	Entry(nil, "includeProtected: true, resourceRules: [{resources: [leases]}]", "create leases --as system:node:a", "yes +spec.limit"),
	Entry(nil, "includeProtected: true, resourceRules: [{resources: [leases]}]", "create leases -n kube-system", "keep nodes and leaders alive"),
	Entry(nil, `expiresAt: "2001-01-01T00:00:00Z"`, "create pods", "no +spec.expiresAt"),
	Entry(nil, "enforceWhen: {storageAbove: 6Gi}, message: Ask us.", "create pods", "over 6Gi.\np: Its refusals say: Ask us."),
)

var _ = Describe("explain --object", func() {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: shop}}"
	explain := func(manifest string, args ...string) (string, error) {
		return run(clusterPolicy("p", "limit: 5, period: 1h, per: [Object]"),
			append(strings.Fields("explain -f - --as dev create secrets --object "+file(manifest)), args...)...)
	}
	list := func(items string) string { return "{apiVersion: v1, kind: List, items: [" + items + "]}" }

	It("takes the manifest's namespace, unless -n gives one", func() {
		Expect(explain(secret)).To(ContainSubstring("secrets/key in namespace shop"))
		Expect(explain(secret, "-n", "other")).To(ContainSubstring("secrets/key in namespace other"))
	})

	It("takes the one item of a List", func() {
		Expect(explain(list(secret))).To(ContainSubstring("secrets/key"))
	})

	It("warns of an object that is not of the resource's kind", func() {
		Expect(explain("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}")).Error().To(MatchError(ContainSubstring(`has a "Deployment", but secrets are of kind Secret`)))
		Expect(explain(secret)).NotTo(ContainSubstring("of kind"))
	})

	DescribeTable("does not guess at the object in", func(manifest, cause string) {
		Expect(explain(manifest)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("two documents", secret+"\n---\n"+secret, "the file has 2 objects"),
		Entry("a List of two", list(secret+","+secret), "the file has 2 objects"),
		Entry("an empty List", list(""), "the file has no object"),
	)
})
