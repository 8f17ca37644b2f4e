package health_test

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/timing"
)

var _ = Describe("The fail-open monitor", func() {
	const step = 250 * time.Millisecond
	var (
		in      *installation
		servers []apiservers.Reading
		total   int // of API servers
		problem apiservers.Problem
		reads   int
	)
	intervals := timing.Default()
	run := func(m *health.FailOpenMonitor, span time.Duration) {
		for range span / step {
			in.clock.Step(step)
			m.Step()
			m.Replicas.Tick(in.Records)
		}
	}
	start := func(pod string) *health.FailOpenMonitor {
		var last *apiservers.Metrics
		m := &health.FailOpenMonitor{
			Replicas: in.start(pod), HasPolicies: func() bool { return true },
			Metrics: func(_ context.Context, maxAge time.Duration) *apiservers.Metrics {
				if last == nil || in.clock.Since(last.At) >= maxAge {
					reads++
					last = &apiservers.Metrics{
						At: in.clock.Now(), Readings: slices.Clone(servers), Coverage: apiservers.Coverage{Seen: len(servers), Total: total}, Problem: problem,
					}
				}
				return last
			},
		}
		run(m, step)
		return m
	}
	degraded := func(m *health.FailOpenMonitor) diagnosis.Finding { return in.degraded(m.Replicas) }
	showing := func(calls string) OmegaMatcher {
		return finding(v1alpha1.ReasonWritesUncounted, "any policy: "+calls+`\.`)
	}
	exact := HaveField("Reason", v1alpha1.ReasonExact)
	BeforeEach(func() {
		in, total, problem, reads = newInstallation(), 2, "", 0
		servers = []apiservers.Reading{{Started: time.Unix(1, 0), FailedOpen: 500, HasWebhooks: true}, {Started: time.Unix(2, 0), HasWebhooks: true}}
	})

	It("reads sparingly, and takes an earlier installation's calls for none of its own", func() {
		m := start("a")
		Expect(degraded(m)).To(exact)
		run(m, 10*time.Minute)
		Expect(reads).To(Equal(7))
		Expect(degraded(m)).To(exact)
	})

	setReachable := func(m *health.FailOpenMonitor, failure health.ProbeFailure) {
		m.Replicas.Update(func(own *health.Record) { own.Probe = &health.Probe{Failure: failure} })
		run(m, step)
	}
	DescribeTable("adds up the calls of all API servers", func(trouble func(*health.FailOpenMonitor), within time.Duration) {
		m := start("a")
		servers[0].FailedOpen, servers[1].FailedOpen = 540, 3
		trouble(m)
		run(m, within)
		Expect(degraded(m)).To(showing("43"))
	},
		Entry("soon after a stall", func(*health.FailOpenMonitor) { in.clock.Step(2 * time.Second) }, intervals.MetricsAfterTrouble),
		Entry("soon after a probe has failed", func(m *health.FailOpenMonitor) { setReachable(m, health.CallFailed); setReachable(m, "") }, intervals.MetricsAfterTrouble),
		Entry("with no sign of trouble", func(*health.FailOpenMonitor) {}, intervals.Metrics),
	)

	It("finds the calls from before it started, and three replicas report them once", func() {
		in.stop(start("old").Replicas)
		servers[0].FailedOpen += 43
		Expect([]diagnosis.Finding{degraded(start("a")), degraded(start("b")), degraded(start("c"))}).To(HaveEach(showing("43")))
		Expect(in.Announced).To(HaveExactElements(HaveField("Count", int64(43))))
	})

	It("cannot vouch for an outage after which the API server has restarted", func() {
		in.stop(start("old").Replicas)
		servers[0] = apiservers.Reading{Started: time.UnixMilli(3500), HasWebhooks: true}
		m := start("new")
		Expect(degraded(m)).To(finding(v1alpha1.ReasonUnverified, "an API server has restarted"))
		run(m, health.Retention)
		Expect(degraded(m)).To(exact)
	})

	It("does not take a restart, a whole number of seconds after the last start, for a step of the clock", func() {
		in.stop(start("old").Replicas)
		servers[1].Started = servers[1].Started.Add(9 * time.Second)
		Expect(degraded(start("new"))).To(finding(v1alpha1.ReasonUnverified, "an API server has restarted"))
	})

	It("does not date the calls that it finds after an upgrade from a release with no records", func() {
		in.Records = map[string]string{"placeholder": ""}
		Expect(degraded(start("a"))).To(finding(v1alpha1.ReasonUnverified, "500 unanswered calls"))
	})

	It("follows readings that jump between the API servers behind one address", func() {
		m, both := start("a"), servers
		total = 3
		for _, servers = range [][]apiservers.Reading{both[1:], both[:1], {{Started: time.Unix(3, 0), FailedOpen: 5, HasWebhooks: true}}, both} {
			run(m, intervals.Metrics)
		}
		Expect(degraded(m)).To(And(showing("5"), HaveField("Message", ContainSubstring("only 2 of 3 API servers"))))
	})

	It("knows an API server again after its host's clock is stepped", func() {
		m := start("a")
		servers[0].Started, servers[0].FailedOpen = time.Unix(4, 0), 502
		run(m, intervals.Metrics)
		Expect(degraded(m)).To(showing("2"))
	})

	DescribeTable("says why it cannot tell", func(setUp func(), cause string) {
		setUp()
		Expect(degraded(start("a"))).To(finding(v1alpha1.ReasonUnverified, "Sluice cannot tell.*"+cause))
	},
		Entry("without the right", func() { servers, problem = nil, apiservers.Forbidden }, "may not read"),
		Entry("on a cloud that filters", func() { servers[1].HasWebhooks = false }, "leave out"),
		Entry("with no answer", func() { servers, problem = nil, apiservers.NoAnswer }, "do not answer"),
	)
})
