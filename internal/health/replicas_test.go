package health_test

import (
	"errors"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/timing"
)

var _ = Describe("The replicas' records", func() {
	var in *installation
	intervals := timing.Default()
	causes := func(r *health.Replicas) (causes []health.Cause) {
		for _, f := range r.View().Faults() {
			causes = append(causes, f.Cause)
		}
		return causes
	}
	BeforeEach(func() { in = newInstallation() })

	It("are written at rest only for each heartbeat, and stay small", func() {
		a, b := in.verified("a"), in.verified("b")
		before := in.Writes
		in.run(10*intervals.Heartbeat, a, b)
		Expect(in.Writes - before).To(Equal(2 * 10))
		Expect(in.Records).To(And(HaveLen(2), HaveEach(WithTransform(func(r string) int { return len(r) }, BeNumerically("<", 500)))))
	})

	DescribeTable("tell a crash from a shutdown", func(end func(old *health.Replicas), pod string, after time.Duration, want ...health.Cause) {
		end(in.start("old"))
		next := in.start(pod)
		if after > 0 {
			in.run(after-2*time.Second, next)
			Expect(causes(next)).To(BeEmpty())
			in.run(time.Second, next)
		}
		Expect(causes(next)).To(ConsistOf(want))
		Expect(in.Records).To(HaveLen(1), "the record that was taken over must go")
	},
		Entry("after a clean stop", func(old *health.Replicas) { in.stop(old) }, "new", time.Duration(0)),
		Entry("at once when the container restarts", func(*health.Replicas) {}, "old", time.Duration(0), health.Crashed),
		Entry("once a pod that is gone has been silent", func(*health.Replicas) {}, "new", intervals.Silence, health.Crashed),
		Entry("after a stop at which the checkpoint could not be saved", func(old *health.Replicas) {
			old.Set(health.Fault{Cause: health.CheckpointUnsaved}, true)
			in.stop(old)
			in.clock.Step(time.Hour)
		}, "new", time.Duration(0), health.Crashed),
	)

	It("keep a silent replica for as long as its pod is ready, and say that its faults are not known", func() {
		in.ReadyPods = []string{"cut-off"}
		in.verified("cut-off")
		a := in.verified("a")
		in.run(time.Hour, a)
		Expect(in.degraded(a)).To(finding(v1alpha1.ReasonUnverified, "Replica cut-off still gets calls"))
		in.ReadyPods = nil
		in.run(time.Second, a)
		Expect(in.degraded(a).Reason).To(Equal(v1alpha1.ReasonExact))
	})

	DescribeTable("show replicas that count apart", func(ownShared, otherShared, draining bool, span time.Duration, apart bool) {
		own, other := in.start("own"), in.start("other")
		own.Update(func(r *health.Record) { r.Store.Shared = ownShared })
		other.Update(func(r *health.Record) { r.Store.Shared, r.Draining = otherShared, draining })
		in.run(span, other, own)
		Expect(own.View().Has(health.PerReplicaCounts)).To(Equal(apart))

		in.stop(other)
		in.run(health.Retention+time.Second, own)
		Expect(own.View().Has(health.PerReplicaCounts)).To(BeFalse(), "once the other has gone")
	},
		Entry("if that lasts", false, false, false, intervals.Rollout+intervals.Heartbeat, true),
		Entry("not in a rollout's overlap", false, false, false, intervals.Rollout-time.Second, false),
		Entry("not during a long drain", false, false, true, time.Minute, false),
		Entry("not on a shared store", true, true, false, time.Minute, false),
		Entry("if only one of them has the store", true, false, false, time.Minute, true),
	)

	It("carry a fault over restarts for five minutes, and announce it once", func() {
		a, b := in.verified("a"), in.verified("b")
		for _, r := range []*health.Replicas{a, b} {
			r.Report(health.Fault{Cause: health.StoreReplaced})
			r.Tick(in.Records)
			in.stop(r)
		}
		in.stop(in.verified("c"))
		d := in.verified("d")
		in.run(health.Retention-3*time.Second, d)
		Expect(in.degraded(d).Reason).To(Equal(v1alpha1.ReasonCountsLost))
		in.run(time.Second, d)
		Expect(in.degraded(d).Reason).To(Equal(v1alpha1.ReasonExact))
		Expect(in.Announced).To(HaveLen(1))
	})

	It("tell only the first replica that the shared store has other counts", func() {
		old := in.verified("old")
		Expect(old.UseCounts("first")).To(BeFalse())
		in.stop(old)
		a, b := in.verified("a"), in.verified("b")
		Expect(a.UseCounts("second")).To(BeTrue())
		in.run(time.Second, a, b)
		Expect(b.UseCounts("second")).To(BeFalse())
	})

	It("still show a replica's faults while they cannot be written, and come back after a wipe", func() {
		a := in.verified("a")
		in.Records, in.WriteError = nil, errors.New("database space exceeded")
		in.run(time.Second, a)
		Expect(in.degraded(a)).To(finding(v1alpha1.ReasonUnverified, "cannot write its record"))
		a.Report(health.Fault{Cause: health.StoreReplaced})
		in.run(time.Minute, a)
		Expect(in.degraded(a).Reason).To(Equal(v1alpha1.ReasonCountsLost))
		Expect(in.Announced).To(ContainElement(HaveField("Cause", health.StoreReplaced)))

		in.WriteError = nil
		in.run(2*time.Second, a)
		Expect(causes(a)).To(ConsistOf(health.StoreReplaced))
		Expect(in.Records).To(HaveKey(a.ID()))
	})

	It("still have a peer that is behind after they are wiped", func() {
		in.verified("behind")
		a := in.verified("a")
		a.Update(func(own *health.Record) { own.Loaded = &health.Versions{Policies: 7} })
		in.Records = nil
		in.run(intervals.Patience, a)
		Expect(a.View().Confirm(in.facts(nil).Diagnosis, health.Change{Versions: health.Versions{Policies: 7}})).
			To(finding(v1alpha1.ReasonReplicaBehind, "^Replica behind "))
		Expect(in.Records).To(HaveLen(2))
	})

	It("give no time of a last save for a peer that crashed while this replica ran", func() {
		a := in.start("a")
		a.Update(func(own *health.Record) { own.Store.Restored = in.clock.Now() })
		in.start("b")
		in.run(intervals.Silence, a)
		Expect(in.degraded(a)).To(finding(v1alpha1.ReasonCountsLost, `since the last save\.`))
	})

	It("drop one that is damaged", func() {
		in.Records = map[string]string{"other": `{"heartbeat": 7`, "journal.json": "["}
		a := in.verified("a")
		Expect(in.Records).To(HaveLen(1))
		Expect(in.degraded(a).Reason).To(Equal(v1alpha1.ReasonExact))
	})

	It("take over the journal of Sluice 0.2.0", func() {
		journal, err := os.ReadFile("testdata/journal-0.2.0.json")
		Expect(err).NotTo(HaveOccurred())
		in.Records = map[string]string{"journal.json": string(journal)}
		a := in.start("a")
		Expect(in.degraded(a)).To(finding(v1alpha1.ReasonWritesUncounted,
			`^At 2029-12-31T23:59:00Z: Writes had .*: 43\. At 2029-12-31T23:59:50Z: The shared store was unavailable\.$`))
		Expect(in.Announced).To(BeEmpty())
		Expect(in.Records).To(ConsistOf(ContainSubstring(`"calls":{"1000":500}`)))
		Expect([]bool{a.UseCounts("epoch-1"), a.UseCounts("epoch-2")}).To(Equal([]bool{false, true}))
	})

	It("give every replica the same words while none of them can write", func() {
		in.ReadyPods = []string{"a", "b"}
		a, b := in.verified("a"), in.verified("b")
		in.WriteError = errors.New("denied")
		facts := in.facts(policytest.Compile("", "p", ""))
		facts.Change = health.Change{Versions: health.Versions{ClusterPolicies: 7}, Seen: in.clock.Now()}
		for _, r := range []*health.Replicas{a, b} {
			r.Update(func(own *health.Record) { own.Loaded = &facts.Change.Versions })
		}
		in.run(2*intervals.Silence, a, b)
		Expect(a.View().Conditions(facts)).To(And(Equal(b.View().Conditions(facts)),
			HaveField("Ready", finding(v1alpha1.ReasonReplicaBehind, "cannot write their records"))))
	})
})
