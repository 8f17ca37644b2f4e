package controllers

import (
	"context"
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/policy/rawpolicy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("The status writer", func() {
	const ban = "limit: 0"
	var (
		r *rig
		p *policy.Policy
		w *statusWriter
		// An update fails with one of these, before or after it has committed.
		failBefore, failAfter error
	)
	refuse := func(times int) {
		write := writes.New()
		decision, err := policytest.NewDecider(r.clock).Decide(context.Background(), r.State.Policies(), write)
		Expect(err).NotTo(HaveOccurred())
		for range times {
			r.Stats.Observe(write, &decision)
		}
	}
	read := func() *rawpolicy.Object {
		object, err := load(context.Background(), r.Client, keyOf(p))
		Expect(err).NotTo(HaveOccurred())
		return object.Fields()
	}
	write := func() *rawpolicy.Object {
		run(w, keyOf(p))
		return read()
	}
	readyOf := func(object *rawpolicy.Object) *metav1.Condition {
		return meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	}
	BeforeEach(func() {
		p, failBefore, failAfter = policytest.Compile("team-a", "p", ban), nil, nil
		r = newRig(newFakeClient(interceptor.Funcs{
			SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, object client.Object, options ...client.SubResourceUpdateOption) error {
				if failBefore != nil {
					return failBefore
				}
				return errors.Join(c.Status().Update(ctx, object, options...), failAfter)
			},
		}, newPolicy("team-a", "p", ban)))
		w = newStatusWriter(r.Options)
		r.load(p)
		r.diagnosed(p, active())
	})

	DescribeTable("writes a finding once, and then waits for news", func(finding diagnosis.Finding, status metav1.ConditionStatus) {
		r.diagnosed(p, finding)
		first := write()
		Expect(readyOf(first)).To(And(HaveField("Status", status), HaveField("Reason", finding.Reason), HaveField("Message", finding.Message)))
		Expect(first.Status.ObservedGeneration).To(BeEquivalentTo(1))
		r.clock.Step(time.Minute)
		Expect(run(w, keyOf(p))).To(BeZero())
		Expect(read().ResourceVersion).To(Equal(first.ResourceVersion))
	},
		Entry("that a policy works", active(), metav1.ConditionTrue),
		Entry("that it does not", diagnosis.Finding{Reason: v1alpha1.ReasonInvalid, Message: "Unknown field."}, metav1.ConditionFalse),
	)

	It("shows a fault of one policy for five minutes, whichever replica writes", func() {
		at := r.clock.Now()
		r.Stats.ObserveEviction(p.BucketGroup, 1)
		first := write()
		Expect(first.Status.Conditions).To(ContainElement(And(HaveField("Status", metav1.ConditionTrue), HaveField("Reason", v1alpha1.ReasonBucketsEvicted))))
		Expect(first.Status.LastDegradedTime.Time).To(BeTemporally("==", at))

		r = newRig(r.Client)
		w = newStatusWriter(r.Options)
		r.load(p)
		r.diagnosed(p, active())
		r.clock.Step(health.Retention - time.Second)
		r.Replicas.Update(func(own *health.Record) { own.FailedOpen.At = r.clock.Now() })
		Expect(write().ResourceVersion).To(Equal(first.ResourceVersion))
		Expect(run(w, keyOf(p))).To(Equal(r.Intervals.Tick))
		r.clock.Step(time.Second)
		Expect(write().Status).To(And(HaveField("Faults", BeEmpty()), HaveField("LastDegradedTime", BeNil()),
			HaveField("Conditions", ContainElement(HaveField("Reason", v1alpha1.ReasonExact)))))
	})

	It("paces the writes that change only the number in a fault", func() {
		w.rewordings = rate.NewLimiter(0.001, 5)
		for count := range int64(3) {
			r.clock.Step(time.Second)
			r.Replicas.Report(health.Fault{Cause: health.Unanswered, Count: count})
			write()
		}
		Expect(w.rewordings.Tokens()).To(BeNumerically("~", 3, 0.1), "the first write gives a new reason, and the others do not")
	})

	DescribeTable("does not call a policy Ready", func(setUp func()) {
		setUp()
		Expect(readyOf(write())).To(BeNil())
	},
		Entry("before it is checked", func() { r.State.checked.Store(nil) }),
		Entry("on a finding about another generation", func() {
			newer := *p
			newer.Generation++
			r.diagnosed(&newer, active())
		}),
		Entry("while the replica drains", func() { r.Draining = func() bool { return true } }),
	)

	It("leaves another replica's status alone until its own policies are loaded", func() {
		before := write().ResourceVersion
		r.State = &State{}
		Expect(write().ResourceVersion).To(Equal(before))
	})

	It("loses no count to a conflict, and announces the offender once it is stored", func() {
		refuse(3)
		failBefore = apierrors.NewConflict(schema.GroupResource{}, p.Name, errors.New("modified"))
		Expect(run(w, keyOf(p))).To(Equal(conflictInterval))
		Expect(r.events).To(BeEmpty())
		failBefore = nil
		Expect(write().Status.Throttled).To(BeEquivalentTo(3))
		Expect(r.events).To(HaveExactElements(HavePrefix(writes.Runner + " is over the limit")))
	})

	It("counts once after an update that commits, and then times out", func() {
		refuse(3)
		failAfter = context.DeadlineExceeded
		Expect(write().Status.Throttled).To(BeEquivalentTo(3))
		failAfter = nil
		r.clock.Step(time.Minute)
		Expect(write().Status).To(And(HaveField("Throttled", int64(3)), HaveField("TopThrottled", HaveExactElements(HaveField("Count", int64(3))))))
		Expect(r.Stats.Due(0)).To(BeEmpty())
	})

	It("writes the last counts at shutdown, however recent the last report, and one that has failed", func(ctx context.Context) {
		refuse(1)
		failBefore = errors.New("down")
		write()
		failBefore = nil
		refuse(2)
		w.flush(ctx, r.Client)
		Expect(read().Status.Throttled).To(BeEquivalentTo(3))
	})

	It("stops looking at a policy that is gone", func() {
		Expect(run(w, client.ObjectKey{Name: "gone"})).To(BeZero())
	})
})
