package admission_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("A policy", func() {
	const inAMinute = `expiresAt: "2030-01-01T00:01:00Z"`

	It("gives a grant's writers a fresh budget in its unit, ahead of any override, until the grant's last second", func() {
		const spec = "unit: KiB, period: 24h, lockout: UntilReset, overrides: [{name: all, limit: 2, subjects: [{kind: User, name: '*'}]}]"
		r := newRig(spec)
		Expect([]int{r.within(3), r.within(3, writes.In("team-b"))}).To(HaveEach(2))
		r.edit(spec, r.grant("g", "limit: 5, namespaces: [team-a], "+inAMinute), r.grant("huge", "limit: 9, burst: 999, namespaces: [team-b], "+inAMinute))
		Expect([]int{r.within(6), r.within(1, writes.In("team-b"))}).To(Equal([]int{5, 0}), "a grant that takes over 30 days to refill has no effect")
		Expect(r.message()).To(ContainSubstring("is over 5 KiB per 24h (grant g)"))
		r.clock.Step(time.Minute)
		Expect(r.message()).To(ContainSubstring("(override all); the budget is shut until"))
	})

	It("ends on the second at which it expires", func() {
		r := newRig("limit: 0, " + inAMinute)
		r.clock.Step(time.Minute - time.Microsecond)
		Expect(r.message()).To(HaveSuffix("the policy ends at 2030-01-01T00:01:00Z"))
		r.clock.Step(time.Microsecond)
		Expect(r.decide().Charges).To(BeEmpty())
	})

	DescribeTable("with a storage brake", func(operations string, standby bool, operation v1alpha1.Operation, charged, refused bool) {
		r := newRig("limit: 0, enforceWhen: {storageAbove: 1Gi}, resourceRules: [{resources: [pods], operations: " + operations + "}]")
		r.policy = r.policy.WithState(policy.RuntimeState{Standby: standby})
		decision := r.decide(writes.To(operation, "", "pods"))
		Expect([]bool{len(decision.Charges) > 0, decision.Refusal != nil}).To(Equal([]bool{charged, refused}))
	},
		Entry("only records while it stands by", `["*"]`, true, v1alpha1.OperationCreate, true, false),
		Entry("refuses once it is engaged", `["*"]`, false, v1alpha1.OperationUpdate, true, true),
		Entry("lets a delete through", `["*"]`, false, v1alpha1.OperationDelete, false, false),
		Entry("unless a rule names deletes", `[DELETE]`, false, v1alpha1.OperationDelete, true, true),
	)

	It("with a storage brake, spares an eviction but not a delete that stores a revision", func() {
		r := newRig(`limit: 0, enforceWhen: {storageAbove: 1Gi}, resourceRules: [{resources: ["*/*"], operations: ["*"]}]`)
		r.policy = r.policy.WithState(policy.RuntimeState{})
		Expect(r.decide(writes.To("CREATE", "", "pods/eviction"), func(w *policy.Write) { w.SetEviction(nil) }).Refusal).To(BeNil())
		Expect(r.decide(writes.To("DELETE", "", "pods"), writes.Propagating("Orphan"), writes.Objects(nil, &policy.Object{Terminating: true})).Refusal).NotTo(BeNil())
	})

	DescribeTable("with a condition", func(object string, charged, failed bool) {
		r := newRig(`matchConditions: [{name: gpu, expression: "object.items.exists(i, i == 'gpu') && request.userInfo.username != ''"}]`)
		decision := r.decide(func(w *policy.Write) { w.Content.Object = []byte(object) })
		Expect([]bool{len(decision.Charges) > 0, len(decision.Failures) > 0}).To(Equal([]bool{charged, failed}))
	},
		Entry("charges a write that meets it", `{"items":["gpu"]}`, true, false),
		Entry("passes one that does not", `{"items":["cpu"]}`, false, false),
		Entry("passes one on which it fails", `{}`, false, true),
		Entry("charges one that is padded", `{"items":[`+strings.Repeat(`"",`, 20_000)+`"gpu"]}`, true, true),
	)

	node := writes.By("system:node:a", "system:nodes")
	lease := func(namespace string) []writes.Change {
		return []writes.Change{writes.To("UPDATE", "coordination.k8s.io", "leases"), writes.In(namespace)}
	}
	const (
		named    = `resourceRules: [{resources: [events, leases, nodes/*, serviceaccounts/*, tokenreviews, ratelimitpolicies], operations: ["*"]}]`
		everyone = `resourceRules: [{resources: ["*/*"], operations: ["*"]}], subjects: [{kind: ServiceAccount, namespace: team-a, name: runner-1}]`
	)
	DescribeTable("with includeProtected", func(spec string, limited bool, changes []writes.Change) {
		r := newRig("limit: 0, includeProtected: true, " + spec)
		r.others = []*policy.Policy{policytest.Compile("", "plain", "limit: 0, "+spec)}
		Expect(r.decide(changes...).Charges).To(HaveLen(map[bool]int{true: 1}[limited]))
	},
		Entry("limits a node's Events", named, true, []writes.Change{node, writes.To("CREATE", "", "events")}),
		Entry("limits a write in kube-system", everyone, true, []writes.Change{writes.In("kube-system")}),
		Entry("limits the renewal of a Lease that it names", named, true, lease("team-a")),
		Entry("spares that of one that only a wildcard names", everyone, false, lease("team-a")),
		Entry("spares a node's Lease", named, false, lease("kube-node-lease")),
		Entry("spares a node's status", named, false, []writes.Change{node, writes.To("UPDATE", "", "nodes/status"), writes.In("")}),
		Entry("spares a token in kube-system", named, false, []writes.Change{node, writes.To("CREATE", "", "serviceaccounts/token"), writes.In("kube-system")}),
		Entry("spares the API server", named, false, []writes.Change{writes.By("system:apiserver"), writes.To("CREATE", "", "events")}),
		Entry("spares token reviews", named, false, []writes.Change{writes.To("CREATE", "authentication.k8s.io", "tokenreviews")}),
		Entry("spares policies", named, false, []writes.Change{writes.To("DELETE", "sluice.dev", "ratelimitpolicies")}),
	)

	It("never holds a protected write", func() {
		r := newRig("algorithm: LeakyBucket, limit: 10, period: 1s, includeProtected: true, resourceRules: [{resources: [pods]}]")
		Expect([]int{r.within(3), r.within(3, node)}).To(Equal([]int{3, 1}))
	})
})
