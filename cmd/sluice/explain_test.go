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
