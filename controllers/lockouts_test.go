package controllers

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("The lockout writer", func() {
	const spec = "unit: Losses, per: [Namespace], lockout: UntilReset"
	type replica struct {
		*rig
		compiler *compiler
		writer   *lockoutWriter
	}
	var (
		api client.Client
		r   *replica
	)
	newReplica := func() *replica {
		r := newRig(api)
		r.namespaces = map[string]*metav1.ObjectMeta{"team-a": {Name: "team-a", UID: "of-team-a"}}
		return &replica{r, newCompiler(r.Options, func() {}), &lockoutWriter{Options: r.Options, changed: func(*policy.Policy, bool) {}}}
	}
	// after lets a replica act twice, a tick apart, and returns the stored lockouts.
	after := func(r *replica, span time.Duration) []rawpolicy.RateLimitLockout {
		for _, step := range []time.Duration{0, span} {
			r.clock.Step(step)
			run(r.compiler, client.ObjectKey{})
			run(r.writer, client.ObjectKey{})
		}
		run(r.compiler, client.ObjectKey{})
		var list rawpolicy.RateLimitLockoutList
		Expect(api.List(context.Background(), &list)).To(Succeed())
		return list.Items
	}
	deleteOn := func(r *replica, name string) (*policy.Match, *policy.Write) {
		w := writes.New(writes.Deleting("secrets", name, ""), func(w *policy.Write) { w.At = r.clock.Now() })
		return new(r.State.Policies().Named("p").Match(w, policy.BareNamespace)), w
	}
	BeforeEach(func() {
		api = newFakeClient(interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
			object.SetUID(uuid.NewUUID())
			return c.Create(ctx, object, options...)
		}}, newPolicy("", "p", spec))
		r = newReplica()
		after(r, 0)
	})

	It("stores one lockout for two replicas, with the deletes of both, and gives it to its namespace", func() {
		other := newReplica()
		after(other, 0)
		for name, replica := range map[string]*replica{"first": r, "second": other} {
			replica.Lockouts.Deletes.Add(deleteOn(replica, name))
			replica.Lockouts.Begin(deleteOn(replica, "refused"))
		}
		after(r, 0)
		Expect(after(other, 0)).To(HaveExactElements(And(
			HaveField("OwnerReferences", HaveExactElements(HaveField("UID", BeEquivalentTo("of-team-a")))),
			HaveField("Spec", WithTransform(func(text []byte) string { return string(text) }, And(ContainSubstring(`"first"`), ContainSubstring(`"second"`)))))))
		Expect(append(r.events, other.events...)).To(ConsistOf(ContainSubstring("namespace team-a went over the limit of p"), "LockedOut"))
		Expect(other.State.compiled.Load().lockoutCondition).To(ContainSubstring(`["team-a"]`))
	})

	DescribeTable("keeps a lockout whose policy returns within a minute", func(gap time.Duration, kept int, lastEvent string) {
		r.Lockouts.Begin(deleteOn(r, "a"))
		after(r, 0)
		Expect(api.Delete(context.Background(), newPolicy("", "p", spec))).To(Succeed())
		Expect(after(r, gap)).To(HaveLen(kept))
		Expect(r.State.compiled.Load().lockoutCondition).To(BeEmpty())

		Expect(api.Create(context.Background(), newPolicy("", "p", spec))).To(Succeed())
		after(r, time.Hour)
		Expect(r.Lockouts.Find(deleteOn(r, "a")) != nil).To(Equal(kept == 1))
		Expect(r.events[len(r.events)-1]).To(Equal(lastEvent))
	}, Entry("after 59 s", 59*time.Second, 1, "LockedOut"), Entry("and not after a minute", time.Minute, 0, "LockoutEnded"))

	It("deletes a lockout that was written by hand or is damaged, which meanwhile changes no registration", func() {
		for name, spec := range map[string]string{"by-hand": `{"policy":"p","id":"x","since":"2030-01-01T00:00:00Z"}`, "damaged": `{"policy":"p","since":"noon"}`} {
			Expect(api.Create(context.Background(), &rawpolicy.RateLimitLockout{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: []byte(spec)})).To(Succeed())
		}
		Expect(after(r, 0)).To(HaveLen(2))
		Expect(r.State.compiled.Load().lockoutCondition).To(BeEmpty())
		Expect(after(r, time.Minute)).To(BeEmpty())
	})

	DescribeTable("carries over a lockout from a status", func(namespace *metav1.ObjectMeta, kept int) {
		l, _ := newReplica().Lockouts.Begin(deleteOn(r, "a"))
		var object rawpolicy.ClusterRateLimitPolicy
		Expect(api.Get(context.Background(), client.ObjectKey{Name: "p"}, &object)).To(Succeed())
		object.Status.Lockouts = []v1alpha1.Lockout{l.Entry()}
		Expect(api.Status().Update(context.Background(), &object)).To(Succeed())

		r.namespaces["team-a"] = namespace
		Expect(after(r, time.Second)).To(HaveLen(kept))
		Expect(r.Lockouts.Find(deleteOn(r, "a")) != nil).To(Equal(kept == 1))
	},
		Entry("while its namespace is there", &metav1.ObjectMeta{Name: "team-a"}, 1),
		Entry("but not once that has gone", nil, 0),
		Entry("or has been made again", &metav1.ObjectMeta{Name: "team-a", CreationTimestamp: metav1.NewTime(policytest.NewClock().Now().Add(time.Hour))}, 0),
	)
})
