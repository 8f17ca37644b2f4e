package controllers

import (
	"context"
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
)

var _ = Describe("The compiler", func() {
	var (
		api       client.Client
		c         *compiler
		r         *rig
		forgotten []string
		nudges    int
	)
	compile := func() []*policy.Policy {
		run(c, client.ObjectKey{})
		return c.State.Policies().Policies()
	}
	BeforeEach(func() {
		api, forgotten, nudges = newFakeClient(interceptor.Funcs{}, newPolicy("a", "p", ""), newPolicy("", "all", "")), nil, 0
		r = newRig(api)
		r.Forget = func(group string) { forgotten = append(forgotten, group) }
		c = newCompiler(r.Options, func() { nudges++ })
	})

	It("publishes both kinds, and compiles a generation only once", func() {
		first := compile()
		Expect(first).To(HaveExactElements(HaveField("Key()", "all"), HaveField("Key()", "a/p")))
		Expect(compile()).To(HaveExactElements(BeIdenticalTo(first[0]), BeIdenticalTo(first[1])))
		Expect(nudges).To(Equal(1))
	})

	It("publishes nothing before it is known what is exempt", func() {
		r.servers.groups = nil
		run(c, client.ObjectKey{})
		Expect(c.State.Policies()).To(BeNil())
	})

	It("follows a product as it comes and goes, and publishes only then", func() {
		protectsCalico := func() bool {
			compile()
			return c.State.Exemptions().ForNamespace("calico-system") != ""
		}
		Expect([]bool{protectsCalico(), protectsCalico()}).To(HaveEach(BeFalse()))
		r.servers.groups = &[]string{"apps", "crd.projectcalico.org"}
		Expect([]bool{protectsCalico(), protectsCalico()}).To(HaveEach(BeTrue()))
		r.servers.groups = &[]string{"apps"}
		Expect(protectsCalico()).To(BeFalse())
		Expect(nudges).To(Equal(3))
	})

	It("has the other replicas confirm an edit, but not a write of the status", func(ctx context.Context) {
		needed := func() health.Versions { return c.State.compiled.Load().objects[compile()[0].UID].change.Versions }
		writeReady := func(status metav1.ConditionStatus) {
			object, err := load(ctx, api, client.ObjectKey{Name: "all"})
			Expect(err).NotTo(HaveOccurred())
			object.Fields().Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: status, ObservedGeneration: 1}}
			Expect(api.Status().Update(ctx, object)).To(Succeed())
			compile()
		}
		compile()
		first := needed()
		Expect(first).To(Equal(health.Versions{ClusterPolicies: 999}))
		writeReady(metav1.ConditionFalse)
		Expect(needed()).To(Equal(first))
		writeReady(metav1.ConditionTrue)
		Expect(needed()).To(BeZero())
	})

	DescribeTable("keeps the buckets after an edit", func(ctx context.Context, spec string, valid bool) {
		compile()
		edited := newPolicy("a", "p", spec)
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
		Expect(api.Delete(ctx, newPolicy("a", "p", ""))).To(Succeed())
		Expect(api.Create(ctx, newPolicy("a", "p", "colour: red"))).To(Succeed())
		Expect(compile()[1].Err).To(HaveOccurred())
	})

	It("comes back when a policy expires, and then takes it out of force", func(ctx context.Context) {
		Expect(api.Create(ctx, newPolicy("b", "ban", `expiresAt: "2030-01-01T00:00:07Z"`))).To(Succeed())
		Expect(run(c, client.ObjectKey{})).To(Equal(7 * time.Second))
		r.clock.Step(7 * time.Second)
		Expect(run(c, client.ObjectKey{})).To(Equal(r.Intervals.Heartbeat))
		Expect(compile()[2].Err).To(MatchError(policy.ErrExpired))
	})

	DescribeTable("while the size of etcd is unknown, takes a brake's state from the status", func(ctx context.Context, saved, want v1alpha1.BrakeState) {
		object := newPolicy("b", "brake", "enforceWhen: {storageAbove: 1Gi}")
		Expect(api.Create(ctx, object)).To(Succeed())
		object.(rawpolicy.Policy).Fields().Status.StorageBrake = saved
		Expect(api.Status().Update(ctx, object)).To(Succeed())
		Expect([]v1alpha1.BrakeState{compile()[2].BrakeState(), compile()[2].BrakeState()}).To(HaveEach(want))
	}, Entry("if it has none", v1alpha1.BrakeState(""), v1alpha1.BrakeStandby), Entry("after a restart", v1alpha1.BrakeEngaged, v1alpha1.BrakeEngaged))

	It("follows the brake that another replica has engaged, while etcd is just under the threshold", func(ctx context.Context) {
		object := newPolicy("b", "brake", "enforceWhen: {storageAbove: 1Gi}")
		Expect(api.Create(ctx, object)).To(Succeed())
		r.servers.size = 1000 << 20
		Expect(compile()[2].BrakeState()).To(Equal(v1alpha1.BrakeStandby))
		object.(rawpolicy.Policy).Fields().Status.StorageBrake = v1alpha1.BrakeEngaged
		Expect(api.Status().Update(ctx, object)).To(Succeed())
		Expect(compile()[2].BrakeState()).To(Equal(v1alpha1.BrakeEngaged))
	})

	It("keeps the buckets from before a policy's last three edits, until it is deleted", func(ctx context.Context) {
		groups := []string{compile()[1].BucketGroup}
		for _, period := range []string{"2m", "3m", "4m", "5m", "2m"} {
			Expect(api.Patch(ctx, newPolicy("a", "p", ""), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"period":"`+period+`"}}`)))).To(Succeed())
			groups = append(groups, compile()[1].BucketGroup)
		}
		Expect(forgotten).To(Equal(groups[:1]))
		Expect(api.Delete(ctx, newPolicy("a", "p", ""))).To(Succeed())
		compile()
		Expect(forgotten).To(ConsistOf(groups[:5]))
	})

	It("forgets the buckets and the counts of a policy that is deleted", func(ctx context.Context) {
		before := compile()[1]
		Expect(api.Delete(ctx, newPolicy("a", "p", ""))).To(Succeed())
		Expect(compile()).To(HaveLen(1))
		Expect(forgotten).To(HaveExactElements(before.BucketGroup))
		Expect(maps.Collect(c.Stats.Totals())).To(HaveLen(1))
	})
})
