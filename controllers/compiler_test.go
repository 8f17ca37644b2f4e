package controllers

import (
	"context"
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/exemption"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/testkit/policytest"
)

var _ = Describe("The compiler", func() {
	var (
		api          client.Client
		c            *compiler
		clock        *clocktesting.FakeClock
		forgotten    []string
		nudges       int
		predecessors []bool
	)
	compile := func() []*policy.Policy {
		run(c, client.ObjectKey{})
		return c.state.Policies().Policies()
	}
	BeforeEach(func() {
		api, forgotten, nudges = newFakeClient(interceptor.Funcs{}, policyObject("a", "p", ""), policyObject("", "all", "")), nil, 0
		predecessors = nil
		clock = policytest.NewClock()
		c = newCompiler(api, clock)
		c.forget, c.published = func(group string) { forgotten = append(forgotten, group) }, func() { nudges++ }
		c.foundPredecessor = func(had bool) { predecessors = append(predecessors, had) }
	})

	It("publishes both kinds, and compiles a generation only once", func() {
		first := compile()
		Expect(first).To(HaveExactElements(HaveField("Key()", "all"), HaveField("Key()", "a/p")))
		Expect(compile()).To(HaveExactElements(BeIdenticalTo(first[0]), BeIdenticalTo(first[1])))
		Expect(nudges).To(Equal(1))
	})

	DescribeTable("says once whether an earlier process has written a status", func(ctx context.Context, conditions []metav1.Condition) {
		object, err := load(ctx, api, client.ObjectKey{Name: "all"})
		Expect(err).NotTo(HaveOccurred())
		object.status.Conditions = conditions
		Expect(api.Status().Update(ctx, object.Object)).To(Succeed())
		compile()
		compile()
		Expect(predecessors).To(Equal([]bool{len(conditions) > 0}))
	}, Entry("when none has", nil), Entry("when one has", []metav1.Condition{{Type: "Ready"}}))

	It("publishes nothing before it is known what is exempt", func() {
		c.exemptions = func() *exemption.Table { return nil }
		run(c, client.ObjectKey{})
		Expect(c.state.Policies()).To(BeNil())
	})

	DescribeTable("keeps the buckets after an edit", func(ctx context.Context, spec string, valid bool) {
		compile()
		edited := policyObject("a", "p", spec)
		Expect(api.Delete(ctx, edited)).To(Succeed())
		edited.SetGeneration(2)
		Expect(api.Create(ctx, edited)).To(Succeed())

		after := compile()
		Expect(after[0].Err).NotTo(HaveOccurred())
		Expect(after[1].Generation).To(BeEquivalentTo(2))
		Expect(after[1].Err == nil).To(Equal(valid))
		Expect(forgotten).To(BeEmpty())
	},
		Entry("of the limit", "limit: 9", true),
		Entry("of the period, in case it is undone", "period: 2h", true),
		Entry("that adds an unknown field, and marks that policy alone", "colour: red", false),
		Entry("that changes a field's type, and marks that policy alone", "limit: 5Mi", false),
	)

	It("compiles a generation again if the API server shows more of its spec", func(ctx context.Context) {
		compile()
		Expect(api.Delete(ctx, policyObject("a", "p", ""))).To(Succeed())
		Expect(api.Create(ctx, policyObject("a", "p", "colour: red"))).To(Succeed())
		Expect(compile()[1].Err).To(HaveOccurred())
	})

	It("comes back when a policy expires, and then takes it out of force", func(ctx context.Context) {
		Expect(api.Create(ctx, policyObject("b", "ban", `expiresAt: "2030-01-01T00:01:00Z"`))).To(Succeed())
		Expect(run(c, client.ObjectKey{})).To(Equal(time.Minute))
		clock.Step(time.Minute)
		Expect(run(c, client.ObjectKey{})).To(BeZero())
		Expect(compile()[2].Err).To(MatchError(policy.ErrExpired))
	})

	DescribeTable("while the size of etcd is unknown, takes a brake's state from the status", func(ctx context.Context, saved, want v1alpha1.BrakeState) {
		object := policyObject("b", "brake", "enforceWhen: {storageAbove: 1Gi}")
		Expect(api.Create(ctx, object)).To(Succeed())
		object.(rawpolicy.Policy).Fields().Status.StorageBrake = saved
		Expect(api.Status().Update(ctx, object)).To(Succeed())
		Expect([]v1alpha1.BrakeState{compile()[2].BrakeState(), compile()[2].BrakeState()}).To(HaveEach(want))
	}, Entry("if it has none", v1alpha1.BrakeState(""), v1alpha1.BrakeStandby), Entry("after a restart", v1alpha1.BrakeEngaged, v1alpha1.BrakeEngaged))

	It("keeps the buckets from before a policy's last three edits, until it is deleted", func(ctx context.Context) {
		groups := []string{compile()[1].BucketGroup}
		for _, period := range []string{"2m", "3m", "4m", "5m", "2m"} {
			Expect(api.Patch(ctx, policyObject("a", "p", ""), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"period":"`+period+`"}}`)))).To(Succeed())
			groups = append(groups, compile()[1].BucketGroup)
		}
		Expect(forgotten).To(Equal(groups[:1]))
		Expect(api.Delete(ctx, policyObject("a", "p", ""))).To(Succeed())
		compile()
		Expect(forgotten).To(ConsistOf(groups[:5]))
	})

	It("forgets the buckets and the counts of a policy that is deleted", func(ctx context.Context) {
		before := compile()[1]
		Expect(api.Delete(ctx, policyObject("a", "p", ""))).To(Succeed())
		Expect(compile()).To(HaveLen(1))
		Expect(forgotten).To(HaveExactElements(before.BucketGroup))
		Expect(maps.Collect(c.tally.Records())).To(HaveLen(1))
	})
})
