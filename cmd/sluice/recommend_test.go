package main

import (
	"bytes"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
)

// burst returns so many creates by a user in one second.
func burst(second, count int, user string, replacements ...string) string {
	var log strings.Builder
	for i := range count {
		log.WriteString(event(second, user, append(replacements, `"auditID":"`, fmt.Sprintf(`"auditID":"%d-`, i))...))
	}
	return log.String()
}

// steady returns so many creates by a user in each of some minutes.
func steady(minutes, each int, user string, replacements ...string) string {
	var log strings.Builder
	for minute := range minutes {
		log.WriteString(burst(60*minute, each, user, replacements...))
	}
	return log.String()
}

// reads returns one in each of some hours, which shows that the log covers those.
func reads(hours int) string {
	var log strings.Builder
	for hour := range hours {
		log.WriteString(event(3600*hour, "reader", `"verb":"create"`, `"verb":"get"`))
	}
	return log.String()
}

// updateOf makes an event that of an update to one object.
func updateOf(name string) []string {
	return []string{`"verb":"create"`, `"verb":"patch"`, `"code":201`, `"code":200`, `"resource":"pods"`, `"resource":"pods","name":"` + name + `"`}
}

// A recommendation is what recommend prints for one policy.
type recommendation struct {
	Spec           v1alpha1.PolicySpec
	Text, Warnings string
}

// recommendationOf also checks that the result is valid.
func recommendationOf(policy, logFile string, args ...string) recommendation {
	GinkgoHelper()
	var stdout, stderr bytes.Buffer
	root := newRoot("sluice", append([]string{"recommend", "-f", file(policy), logFile}, args...))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	Expect(root.Execute()).To(Succeed())
	Expect(run(stdout.String(), "validate", "-f", "-")).To(HavePrefix("Found no error in 1 policy"))

	var printed v1alpha1.ClusterRateLimitPolicy
	_, document, _ := strings.Cut(stdout.String(), "\n---\n")
	Expect(yaml.UnmarshalStrict([]byte(document), &printed)).To(Succeed())
	return recommendation{printed.Spec, stdout.String(), stderr.String()}
}

// recommendFor also checks that the result would have refused nothing in a log with no loop or flood.
func recommendFor(policy, log string, args ...string) recommendation {
	GinkgoHelper()
	r := recommendationOf(policy, file(log), args...)
	if r.Spec.Limit > 0 && r.Spec.EnforceWhen == nil && !strings.Contains(r.Warnings, "make no room") {
		Expect(run(r.Text, "simulate", "-f", "-", "--fail-if-refused", file(log))).To(ContainSubstring(", refused 0,"))
	}
	return r
}

var _ = Describe("recommend", func() {
	const runner, twoDays = "system:serviceaccount:ci:runner", 48 * 3600
	ordinary := burst(0, 10, "ann") + burst(100, 12, "bob") + burst(twoDays, 7, "cy") + reads(48)
	policy := func(spec string) string { return clusterPolicy("p", "period: 1m, "+spec) }
	inNamespace := func(name string) []string { return []string{`"namespace":"a"`, `"namespace":"` + name + `"`} }

	It("lowers the limit to the peak, and gives a heavy writer an override", func() {
		r := recommendFor(policy("limit: 500, mode: Audit"), ordinary+burst(200, 101, runner))
		Expect(r.Text).To(Equal(`# These limits are from 48h of audit logs. The headroom is 2 times the need, rounded up.
---
# The limit is 24, and was 500: bob in namespace a peaked at 12 in one 1m.
# The override ci-runner is new: system:serviceaccount:ci:runner in namespace a peaked at 101 in one 1m.
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: p
spec:
  algorithm: TokenBucket
  limit: 24
  mode: Audit
  overrides:
  - limit: 210
    name: ci-runner
    subjects:
    - kind: ServiceAccount
      name: runner
      namespace: ci
  per:
  - User
  - Namespace
  period: 1m
`))
		Expect(r.Warnings).To(BeEmpty())

		By("changing nothing when it is given its own result")
		Expect(recommendFor(r.Text, ordinary+burst(200, 101, runner)).Spec).To(Equal(r.Spec))
	})

	DescribeTable("gives a limit", func(spec string, want int, args ...string) {
		Expect(recommendFor(policy(spec), ordinary, args...).Spec.Limit).To(BeEquivalentTo(want))
	},
		Entry("with the headroom that is asked for", "limit: 500", 18, "--headroom=1.5"),
		Entry("that is lower", "limit: 500", 24),
		Entry("that is no lower with --raise-only", "limit: 500", 500, "--raise-only"),
		Entry("that is no lower before a lockout", "limit: 500, lockout: 1h", 500),
		Entry("that is no lower if the log lacks owners", "limit: 500, per: [Owner]", 500),
		Entry("that is unchanged for a ban", "limit: 0, subjects: [{kind: User, name: bob}]", 0),
		Entry("that is unchanged for a brake", "limit: 1, enforceWhen: {storageAbove: 1Gi}", 1),
		Entry("that is unchanged if nothing matched", "limit: 7, resourceRules: [{resources: [secrets]}]", 7),
		Entry("that is higher under an algorithm with no burst", "limit: 5, algorithm: FixedWindow", 24),
	)

	DescribeTable("with --raise-only, changes no more than everybody's bursts need", func(spec string, limit, burst int) {
		r := recommendFor(policy(spec), ordinary, "--raise-only")
		Expect([]int{int(r.Spec.Limit), int(*r.Spec.Burst), len(r.Spec.Overrides)}).To(Equal([]int{limit, burst, 0}))
	},
		Entry("of a guard whose burst is below its limit", "limit: 60, burst: 30", 60, 30),
		Entry("or has too little room", "limit: 60, burst: 13", 60, 24),
		Entry("of a rate whose burst has carried the peak", "limit: 5, burst: 100", 5, 100),
		Entry("or has not", "limit: 5, burst: 11", 5, 24),
		Entry("or was not set", "limit: 5", 5, 24),
	)

	It("gives an account that makes 2,500 creates once a larger burst, and the same rate", func() {
		r := recommendFor(policy("limit: 300, burst: 2000, per: [User]"), ordinary+burst(200, 2500, runner), "--raise-only")
		Expect(r.Spec).To(And(HaveField("Limit", int32(300)), HaveField("Burst", HaveValue(Equal(int32(2000)))),
			HaveField("Overrides", HaveExactElements(And(HaveField("Limit", int32(300)), HaveField("Burst", HaveValue(Equal(int32(5000)))))))))
		Expect(r.Text).To(ContainSubstring("# Went over the limit: " + runner + ".\n"))
	})

	It("gives a writer that is steadily faster a higher rate", func() {
		r := recommendFor(policy("limit: 30, burst: 100"), ordinary+steady(20, 50, runner), "--raise-only")
		Expect(r.Spec).To(And(HaveField("Limit", int32(30)), HaveField("Overrides", HaveExactElements(HaveField("Limit", int32(100))))))
	})

	It("gives the one janitor that deletes an override, and leaves everybody's burst alone", func() {
		deletes := burst(200, 400, "janitor", `"verb":"create"`, `"verb":"delete"`)
		r := recommendFor(policy("limit: 10, burst: 30, lockout: UntilReset, resourceRules: [{resources: [pods], operations: [DELETE]}]"), ordinary+deletes)
		Expect(r.Spec).To(And(HaveField("Burst", HaveValue(Equal(int32(30)))), HaveField("Overrides", HaveExactElements(HaveField("Name", "janitor")))))
	})

	It("names an operator that patches one object 550 times in 10 s as a loop, and makes no room for it", func() {
		var loop strings.Builder
		for second := range 10 {
			loop.WriteString(burst(200+second, 55, "operator", updateOf("web")...))
		}
		log := ordinary + loop.String()
		r := recommendFor(policy("limit: 120, burst: 300, per: [User, Object], resourceRules: [{resources: ['*/*'], operations: [UPDATE]}]"), log, "--raise-only")
		Expect(r.Spec).To(And(HaveField("Limit", int32(120)), HaveField("Burst", HaveValue(Equal(int32(300)))), HaveField("Overrides", BeEmpty())))
		Expect(r.Warnings).To(ContainSubstring("operator on pods/web in namespace a peaked at 550 in one 1m. That is a loop"))
	})

	It("names a flood, and makes no room for it", func() {
		r := recommendFor(policy("limit: 30"), ordinary+steady(11, 700, runner), "--raise-only")
		Expect(r.Spec).To(And(HaveField("Limit", int32(30)), HaveField("Burst", BeNil()), HaveField("Overrides", BeEmpty())))
		Expect(r.Warnings).To(ContainSubstring(runner + " in namespace a peaked at 700 in one 1m, and kept on. That is a flood"))
	})

	onObjects := "per: [User, Object], resourceRules: [{resources: ['*/*'], operations: [UPDATE]}]"
	DescribeTable("makes no room either for", func(spec, log, name string) {
		r := recommendFor(policy(spec), ordinary+log, "--raise-only")
		Expect(r.Spec.Overrides).To(BeEmpty())
		Expect(r.Warnings).To(ContainSubstring("That is a " + name))
	},
		Entry("a flood that the burst has carried so far", "limit: 30, burst: 9000", steady(11, 700, runner), "flood"),
		Entry("a flood of a few minutes", "limit: 30", steady(6, 700, runner), "flood"),
		Entry("a loop that the burst has carried so far", "limit: 120, burst: 500, "+onObjects, steady(10, 150, "operator", updateOf("web")...), "loop"),
	)

	It("does not call a restore a flood, if the burst has room for it", func() {
		Expect(recommendFor(policy("limit: 30, burst: 60000"), ordinary+steady(11, 700, runner), "--raise-only").Warnings).To(BeEmpty())
	})

	It("makes no room under one policy for a loop that another has shown", func() {
		both := policy("limit: 120, "+onObjects) + clusterPolicy("q", "limit: 100, period: 1m, per: [User], resourceRules: [{resources: ['*'], operations: [UPDATE]}]")
		Expect(run(ordinary+burst(200, 550, "operator", updateOf("web")...), "recommend", "--raise-only", "-f", file(both))).
			To(And(Not(ContainSubstring("overrides:")), ContainSubstring("q: operator needs more, but it loops or floods under another policy")))
	})

	It("makes room for the ordinary burst of a writer that floods on another day", func() {
		r := recommendFor(policy("limit: 300, burst: 2000"), ordinary+steady(11, 900, runner)+burst(twoDays, 2500, runner), "--raise-only")
		Expect(r.Spec.Overrides).To(HaveExactElements(And(HaveField("Limit", int32(300)), HaveField("Burst", HaveValue(Equal(int32(5000)))))))
		Expect(r.Warnings).To(ContainSubstring("peaked at 900 in one 1m, and kept on"))
	})

	It("does not take the time between two short logs for watched", func() {
		Expect(recommendFor(policy("limit: 300"), burst(0, 6, "ann")+burst(twoDays, 6, "ann"))).
			To(And(HaveField("Spec.Limit", int32(300)), HaveField("Warnings", ContainSubstring("only 2h, which is too little"))))
	})

	It("keeps an override that is a ban, and sets the others from their own writers", func() {
		Expect(recommendFor(policy("limit: 500, overrides: [{name: ban, limit: 0, subjects: [{kind: User, name: x}]}, {name: bob, limit: 1, subjects: [{kind: User, name: bob}]}]"), ordinary).Spec).
			To(And(HaveField("Limit", int32(20)), HaveField("Overrides", HaveExactElements(HaveField("Limit", int32(0)), HaveField("Burst", HaveValue(Equal(int32(24))))))))
	})

	It("works in the unit of a policy in bytes, and does not go by a log without sizes", func() {
		sized := []string{`"level"`, `"responseObject":{"kind":"Pod","data":"` + strings.Repeat("x", 100_000) + `"},"level"`}
		large := burst(0, 30, "ann", sized...) + burst(twoDays, 1, "ann", sized...) + reads(48)
		Expect(recommendFor(policy("limit: 50, unit: MiB"), large).Spec.Limit).To(BeEquivalentTo(6))
		Expect(recommendFor(policy("limit: 50000, unit: KiB"), large).Spec.Limit).To(BeEquivalentTo(5900))
		Expect(recommendFor(policy("limit: 50, unit: MiB"), large+ordinary)).To(And(HaveField("Spec.Limit", int32(50)), HaveField("Warnings", ContainSubstring("does not have their size"))))
		Expect(recommendFor(policy("limit: 50, unit: MiB"), large, "--headroom=1000")).To(And(
			HaveField("Spec.Overrides", HaveExactElements(HaveField("Burst", HaveValue(Equal(int32(976)))))), HaveField("Warnings", ContainSubstring("Shorten the period"))))
	})

	It("gives a workload controller its override in one namespace only", func() {
		r := recommendFor(policy("limit: 5"), ordinary+burst(9, 90, "system:serviceaccount:kube-system:job-controller", inNamespace("batch")...))
		Expect(r.Spec.Overrides).To(HaveExactElements(And(
			HaveField("Subjects", HaveLen(1)), HaveField("NamespaceSelector.MatchLabels", HaveKeyWithValue("kubernetes.io/metadata.name", BeEquivalentTo("batch"))))))
	})

	It("gives a heavy tenant an override by its label", func() {
		tenant := "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tenant: acme}}}"
		Expect(run(ordinary+burst(9, 90, "dee", inNamespace("shop")...), "recommend", "-f", file(policy(`limit: 50, per: ["NamespaceLabel:tenant"]`)+tenant))).
			To(MatchRegexp(`burst: 180\n +limit: 50\n +name: acme\n +namespaceSelector:\n +matchLabels:\n +tenant: acme\n`))
	})

	DescribeTable("makes no override for a name that could stand for more", func(name string) {
		r := recommendFor(policy("limit: 500"), ordinary+burst(9, 90, "heavy", `"heavy"`, name))
		Expect(r.Spec).To(And(HaveField("Limit", int32(180)), HaveField("Overrides", BeEmpty())))
		Expect(r.Text).NotTo(ContainSubstring("\x1b"))
	},
		Entry("a wildcard", `"*"`),
		Entry("one that would act on a terminal and end a comment", `"a\u001b[2J\nkind: Pod"`),
	)

	managed := func(spec string) string {
		return strings.Replace(policy(spec), "name: p", "name: p, annotations: {sluice.dev/values-key: policies.creates}", 1)
	}

	It("says when it has seen too little, lowers nothing then, and still gives the advice that it has", func() {
		short := burst(0, 3, "ann") + burst(90, 700, "bob")
		Expect(recommendFor(policy("limit: 50"), short)).To(And(HaveField("Warnings", ContainSubstring("only 1m30s, which is too little")),
			HaveField("Text", ContainSubstring("Went over the limit: bob")), HaveField("Spec.Limit", int32(50)), HaveField("Spec.Overrides", HaveLen(1))))
		Expect(run(short, "recommend", "--helm-values", "-f", file(managed("limit: 5000")))).
			To(And(ContainSubstring("too little was seen to say that the present ones fit"), Not(ContainSubstring("No value needs to change"))))
	})

	It("says which values to set for a policy that Helm manages", func() {
		managed := managed("limit: 500, burst: 100")
		Expect(recommendFor(managed, ordinary).Text).To(And(
			ContainSubstring("sluice.dev/values-key: policies.creates"), HaveSuffix("# policies:\n#   creates:\n#     burst: 100\n#     limit: 24\n")))
		Expect(run(ordinary, "recommend", "--helm-values", "-f", file(managed))).
			To(HaveSuffix("# p:\n# The limit is 24, and was 500: bob in namespace a peaked at 12 in one 1m.\npolicies:\n  creates:\n    burst: 100\n    limit: 24\n"))
		Expect(run(ordinary, "recommend", "--helm-values", "--raise-only", "-f", file(managed))).To(HaveSuffix("# No value needs to change.\n{}\n"))
	})

	It("refuses logs without policies, and a headroom below one", func() {
		Expect(run("", "recommend", "audit.log")).Error().To(MatchError(ContainSubstring("give the policies with -f")))
		Expect(run("", "recommend", "-f", "-", "--headroom=0.5")).Error().To(MatchError(ContainSubstring("from 1 to 1000")))
	})
})
