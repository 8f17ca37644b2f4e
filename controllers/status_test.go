package controllers

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission/lockout"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/internal/server/readiness"
	"sluice.dev/sluice/internal/server/tally"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("The status writer", func() {
	const ban = "limit: 0"
	var (
		api      client.Client
		clock    *clocktesting.FakeClock
		p        *policy.Policy
		w        *statusWriter
		conflict bool
	)
	active := diagnosis.Finding{Reason: v1alpha1.ReasonActive, Message: "Counted."}
	found := func(generation int64, finding diagnosis.Finding) {
		w.readiness.Publish(map[types.UID]readiness.Entry{p.UID: {Generation: generation, Finding: finding}})
	}
	refuse := func(times int) {
		decision, err := policytest.NewDecider(clock).Decide(context.Background(), w.policies(), writes.New())
		Expect(err).NotTo(HaveOccurred())
		for range times {
			w.tally.Observe(&decision)
		}
	}
	read := func() stored {
		object, err := load(context.Background(), api, keyOf(p))
		Expect(err).NotTo(HaveOccurred())
		return object
	}
	write := func() stored {
		run(w, keyOf(p))
		return read()
	}
	readyOf := func(object stored) *metav1.Condition {
		return meta.FindStatusCondition(object.status.Conditions, v1alpha1.ConditionReady)
	}
	BeforeEach(func() {
		clock, p, conflict = policytest.NewClock(), policytest.Compile("team-a", "p", ban), false
		api = newFakeClient(interceptor.Funcs{
			SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, object client.Object, options ...client.SubResourceUpdateOption) error {
				if conflict {
					return apierrors.NewConflict(schema.GroupResource{}, object.GetName(), errors.New("modified"))
				}
				return c.Status().Update(ctx, object, options...)
			},
		}, policyObject("team-a", "p", ban))
		policies := snapshotOf(p)
		w = &statusWriter{
			client: api, policies: func() *policy.Snapshot { return policies }, readiness: &readiness.Board{}, tally: tally.New(clock, logr.Discard()),
			lockouts: &lockout.Table{}, lockoutsSaved: map[types.UID]time.Time{}, storageTrouble: func() string { return "" },
			journal: newJournal(api, clock), draining: func() bool { return false }, clock: clock,
		}
		w.tally.Track(policies)
		found(1, active)
	})

	DescribeTable("writes a finding once", func(finding diagnosis.Finding, status metav1.ConditionStatus) {
		found(1, finding)
		first := write()
		Expect(readyOf(first)).To(And(HaveField("Status", status), HaveField("Reason", finding.Reason), HaveField("Message", finding.Message)))
		Expect(first.status.ObservedGeneration).To(BeEquivalentTo(1))
		clock.Step(time.Minute)
		Expect(write().GetResourceVersion()).To(Equal(first.GetResourceVersion()))
	},
		Entry("that a policy works", active, metav1.ConditionTrue),
		Entry("that it does not", diagnosis.Finding{Reason: v1alpha1.ReasonInvalid, Message: "Unknown field."}, metav1.ConditionFalse),
	)

	DescribeTable("does not call a policy Ready", func(setUp func()) {
		setUp()
		Expect(readyOf(write())).To(BeNil())
	},
		Entry("before it is checked", func() { w.readiness.Publish(nil) }),
		Entry("on a finding about another generation", func() { found(2, active) }),
		Entry("while the replica drains", func() { w.draining = func() bool { return true } }),
	)

	Context("among a thousand policies", func() {
		const seldom, renewal = 200 * time.Second, 100 * time.Second
		BeforeEach(func() {
			all := []*policy.Policy{p}
			for i := range 999 {
				all = append(all, policytest.Compile("team-b", strconv.Itoa(i), ban))
			}
			policies := snapshotOf(all...)
			w.policies = func() *policy.Snapshot { return policies }
		})

		It("looks seldom at one, whether or not it is Ready", func() {
			Expect(run(w, keyOf(p))).To(Equal(seldom))
			found(1, diagnosis.Finding(*unreachable("Down.")))
			Expect(run(w, keyOf(p))).To(Equal(seldom))
		})

		It("looks often at one that has no status yet", func() {
			w.readiness.Publish(nil)
			Expect(run(w, keyOf(p))).To(Equal(statusInterval))
		})

		It("looks often until it can tell whether writes passed uncounted", func() {
			write()
			w.journal = faults.NewJournal(nil, client.ObjectKey{}, faults.NewLacks(logr.Discard()), clock, logr.Discard())
			Expect(run(w, keyOf(p))).To(Equal(statusInterval))
		})

		It("looks at a Degraded one when its fault is due to be renewed, and then to be cleared", func() {
			w.tally.ObserveEviction(p.BucketGroup, 1)
			Expect(run(w, keyOf(p))).To(Equal(renewal))

			w.tally = tally.New(clock, logr.Discard()) // as in another replica
			clock.Step(renewal)
			Expect(run(w, keyOf(p))).To(Equal(renewalGrace))
			clock.Step(renewalGrace)
			Expect(run(w, keyOf(p))).To(Equal(seldom))
			Expect(meta.IsStatusConditionFalse(read().status.Conditions, v1alpha1.ConditionDegraded)).To(BeTrue())
		})
	})

	It("leaves another replica's status alone until its own policies are loaded", func() {
		before := write().GetResourceVersion()
		w.policies = func() *policy.Snapshot { return nil }
		Expect(write().GetResourceVersion()).To(Equal(before))
	})

	It("keeps the API server's first words for one outage", func() {
		found(1, diagnosis.Finding(*unreachable("Down." + quoteMark + "port 1")))
		write()
		found(1, diagnosis.Finding(*unreachable("Down." + quoteMark + "port 2")))
		Expect(readyOf(write()).Message).To(HaveSuffix("port 1"))
	})

	It("does not take turns with a replica that could check less, but says its own view again after five minutes", func() {
		other := *w
		other.journal = newJournal(api, clock)
		other.journal.Lack(faults.FeatureUncounted, "It reaches 2 of 3 API servers.")
		versions := sets.New[string]()
		for range repeatInterval / statusInterval {
			versions.Insert(write().GetResourceVersion())
			run(&other, keyOf(p))
			clock.Step(statusInterval)
		}
		Expect(versions).To(HaveLen(2))
		Expect(write().status.Conditions).To(ContainElement(HaveField("Reason", v1alpha1.ReasonExact)))
	})

	It("loses no count to a conflict, and announces the offender once it is stored", func(ctx context.Context) {
		var events corev1.EventList
		refuse(3)
		conflict = true
		Expect(run(w, keyOf(p))).To(Equal(conflictInterval))
		conflict = false
		Expect(write().status.Throttled).To(BeEquivalentTo(3))
		Expect(api.List(ctx, &events)).To(Succeed())
		Expect(events.Items).To(HaveExactElements(HaveField("Message", HavePrefix(writes.Runner+" is over the limit"))))
	})

	It("writes the last counts at shutdown, however recent the last report", func(ctx context.Context) {
		refuse(1)
		write()
		refuse(2)
		Expect(write().status.Throttled).To(BeEquivalentTo(1))
		w.flush(ctx, api)
		Expect(read().status.Throttled).To(BeEquivalentTo(3))
	})

	DescribeTable("has news of a policy", func(happen func(), want int) {
		w.forEachWithNews(func(*policy.Policy) {})
		happen()
		visits := 0
		w.forEachWithNews(func(*policy.Policy) { visits++ })
		Expect(visits).To(Equal(want))
	},
		Entry("not at rest", func() {}, 0),
		Entry("after a refusal", func() { refuse(1) }, 1),
		Entry("after an eviction", func() { w.tally.ObserveEviction(p.BucketGroup, 1) }, 1),
		Entry("when the store fails", func() { w.journal.Report(context.Background(), faults.Fault{Reason: v1alpha1.ReasonStoreUnavailable}) }, 1),
	)

	It("stops looking at a policy that is gone", func() {
		Expect(run(w, client.ObjectKey{Name: "gone"})).To(BeZero())
	})
})
