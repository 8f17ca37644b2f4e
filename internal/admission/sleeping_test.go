package admission_test

import (
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("An account that creates Secrets in another namespace, one at a time", func() {
	const restorer, eachUser = "system:serviceaccount:backup:restorer", "limit: 300, period: 1m, per: [User]"

	// failures spends the budget, and then creates 150 Secrets and retries each as client-go does.
	failures := func(r *rig, changes ...writes.Change) (failed int) {
		changes = append([]writes.Change{writes.By(restorer), writes.To("CREATE", "", "secrets")}, changes...)
		r.within(300, changes...)
		for i := range 150 {
			secret := append(changes, writes.Named(strconv.Itoa(i)))
			decision := r.decide(secret...)
			for retries := 0; decision.RetryAfter > 0 && retries < 10; retries++ {
				r.clock.Step(decision.RetryAfter)
				decision = r.decide(secret...)
			}
			if decision.Refusal != nil {
				failed++
			}
			r.clock.Step(decision.Hold + 10*time.Millisecond)
		}
		return failed
	}

	DescribeTable("creates them all if any other create of its own would wait too", func(spec string) {
		Expect(failures(newRig(spec))).To(BeZero())
	},
		Entry("under a budget for each user", eachUser),
		Entry("under a leaky bucket", eachUser+", algorithm: LeakyBucket"),
		Entry("under a limit in bytes", eachUser+`, unit: KiB, resourceRules: [{resources: ["*/*"], operations: ["*"]}]`),
		Entry("under one budget for everybody", "limit: 300, period: 1m, per: [Policy]"),
		Entry("under an override for the account", "per: [User], period: 1m, overrides: [{name: o, limit: 300, subjects: [{kind: User, name: '"+restorer+"'}]}]"),
		Entry("beside somebody else's override for some namespaces",
			eachUser+", overrides: [{name: o, limit: 9, subjects: [{kind: User, name: dev}], namespaceSelector: {matchLabels: {a: b}}}]"),
		Entry("beside an exclusion of deletes", eachUser+", excludeResourceRules: [{resources: [pods], operations: [DELETE]}]"),
	)

	DescribeTable("is kept awake if it could be writing for somebody else meanwhile", func(spec string, changes ...writes.Change) {
		Expect(failures(newRig(spec), changes...)).To(BeNumerically(">", 50))
	},
		Entry("under a budget for each namespace", "limit: 300, period: 1m, per: [User, Namespace]"),
		Entry("under a budget for each owner", "limit: 300, period: 1m, per: [Owner]"),
		Entry("under a limit on Secrets alone", eachUser+", resourceRules: [{resources: [secrets]}]"),
		Entry("under a limit on one API group", eachUser+`, resourceRules: [{apiGroups: [""], resources: ["*"]}]`),
		Entry("under an exclusion", eachUser+", excludeResourceRules: [{resources: [pods]}]"),
		Entry("under a namespace selector", eachUser+", namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: team-a}}"),
		Entry("under an object selector", eachUser+", objectSelector: {matchExpressions: [{key: a, operator: DoesNotExist}]}"),
		Entry("under a condition", eachUser+`, matchConditions: [{name: c, expression: "request.namespace == 'team-a'"}]`),
		Entry("beside an override for some namespaces", eachUser+", overrides: [{name: o, limit: 9, namespaceSelector: {matchLabels: {a: b}}}]"),
		Entry("as Flux, which acts as many accounts", eachUser, writes.Change(func(w *policy.Write) { w.FieldManager = "kustomize-controller" })),
	)

	It("is kept awake under a tenant's own policy", func() {
		r := newRig("limit: 1000000")
		r.others = []*policy.Policy{policytest.Compile("team-a", "p", eachUser)}
		Expect(failures(r)).To(BeNumerically(">", 50))
	})

	It("is kept awake while it has a grant for another namespace", func() {
		r := newRig(eachUser)
		r.edit(eachUser, r.grant("g", `limit: 9, namespaces: [team-b], expiresAt: "2031-01-01T00:00:00Z"`))
		Expect(failures(r)).To(BeNumerically(">", 50))
	})
})

var _ = It("lets one worker of a workload controller sleep, even under one budget for everybody", func() {
	r := newRig("period: 1s, per: [Policy]")
	r.decide()
	Expect(r.decide(writes.By(writes.ReplicaSets), writes.OwnedBy("a")).RetryAfter).To(Equal(time.Second))
	Expect(r.decide(writes.By(writes.ReplicaSets), writes.OwnedBy("b")).RetryAfter).To(BeZero())
})
