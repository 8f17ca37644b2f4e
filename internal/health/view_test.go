package health_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/timing"
)

var _ = Describe("A policy's conditions", func() {
	var (
		in    *installation
		a, b  *health.Replicas
		facts *health.PolicyFacts
	)
	// wanted returns the conditions, once it has seen that both replicas want the same.
	wanted := func() health.Conditions {
		GinkgoHelper()
		for _, r := range []*health.Replicas{a, b, a} {
			r.Tick(in.Records)
		}
		Expect(a.View().Conditions(facts)).To(Equal(b.View().Conditions(facts)))
		return a.View().Conditions(facts)
	}
	BeforeEach(func() {
		in = newInstallation()
		a, b = in.verified("a"), in.verified("b")
		facts = in.facts(policytest.Compile("", "p", ""))
	})

	It("show one replica's fault for five minutes, with no change meanwhile", func() {
		a.Report(health.Fault{Cause: health.StoreReplaced})
		first := wanted()
		Expect(first).To(And(HaveField("Degraded.Reason", v1alpha1.ReasonCountsLost), HaveField("DegradedAt", in.clock.Now().Unix())))
		for range health.Retention/time.Second - 1 {
			in.run(time.Second, a, b)
			Expect(wanted()).To(Equal(first))
		}
		in.run(time.Second, a, b)
		Expect(wanted()).To(And(HaveField("Degraded.Reason", v1alpha1.ReasonExact), HaveField("DegradedAt", BeZero())))
	})

	It("list every fault, and put a loss before an outage once that is over", func() {
		a.Set(health.Fault{Cause: health.StoreUnavailable}, true)
		in.run(time.Second, a, b)
		b.Report(health.Fault{Cause: health.StoreReplaced})
		Expect(wanted().Degraded).To(finding(v1alpha1.ReasonStoreUnavailable, "^Since 2030-01-01T00:00:02Z: The shared store was unavailable"))
		a.Set(health.Fault{Cause: health.StoreUnavailable}, false)
		Expect(wanted().Degraded).To(finding(v1alpha1.ReasonCountsLost, "^At 2030-01-01T00:00:03Z: .* flushed.* At 2030-01-01T00:00:03Z: .* unavailable"))
	})

	It("do not blame a policy that was made after the fault", func() {
		a.Report(health.Fault{Cause: health.Unanswered})
		facts.Created = in.clock.Now()
		Expect(wanted().Degraded.Reason).To(Equal(v1alpha1.ReasonExact))
	})

	It("say on both replicas what one of them could not check", func() {
		partial := apiservers.Coverage{Seen: 2, Total: 3}
		b.Set(health.Fault{Cause: health.ServersUnseen, Coverage: partial}, true)
		b.Update(func(own *health.Record) { own.Probe = &health.Probe{Coverage: partial} })
		Expect(wanted()).To(And(HaveField("DegradedAt", BeZero()),
			HaveField("Degraded", finding(v1alpha1.ReasonUnverified, "only 2 of 3 API servers")), HaveField("Ready", finding(v1alpha1.ReasonActive, "only 2 of 3"))))
	})

	It("claim nothing of Degraded before the first reading of the counters", func() {
		Expect(in.degraded(newInstallation().start("c"))).To(BeZero())
	})

	It("have the failed probe of any replica, unless that one is shutting down", func() {
		b.Update(func(own *health.Record) {
			own.Probe = &health.Probe{Failure: health.CallFailed, Server: "b:443", Detail: "timeout"}
		})
		Expect(wanted().Ready).To(finding(v1alpha1.ReasonWebhookUnreachable, "^The API server at b:443 cannot call.*said: timeout$"))
		b.Update(func(own *health.Record) { own.Draining = true })
		Expect(wanted().Ready.Reason).To(Equal(v1alpha1.ReasonActive))
	})

	DescribeTable("are not Ready until every replica has", func(needed health.Versions, change func(*health.Record)) {
		for _, r := range []*health.Replicas{a, b} {
			r.Update(func(own *health.Record) { own.Token.Set("old", in.clock.Now()) })
		}
		wanted()
		ready := func() diagnosis.Finding { a.Tick(in.Records); return a.View().Conditions(facts).Ready }
		a.Update(change)
		facts.Change = health.Change{Versions: needed, Seen: in.clock.Now()}
		Expect(ready()).To(BeZero())
		in.clock.Step(timing.Default().Patience)
		Expect(ready()).To(finding(v1alpha1.ReasonReplicaBehind, "^Replica b has not confirmed"))
		b.Update(change)
		Expect(wanted().Ready.Reason).To(Equal(v1alpha1.ReasonActive))
	},
		Entry("the policy", health.Versions{ClusterPolicies: 7}, func(own *health.Record) { own.Loaded = &health.Versions{ClusterPolicies: 7} }),
		Entry("the registration's path", health.Versions{}, func(own *health.Record) { own.Token.Set("new", in.clock.Now()) }),
	)
})

var _ = DescribeTable("A registration that cannot be written", func(said string, blamesRBAC bool) {
	message := (&health.Options{}).DescribeProbe(&health.Probe{Failure: health.ConfigurationUnwritable, Detail: said}).Message
	Expect(message).To(HaveSuffix(said))
	Expect(strings.Contains(message, "RBAC")).To(Equal(blamesRBAC))
},
	Entry("is blamed on RBAC if that has refused", `forbidden: User "sluice" cannot patch resource "validatingwebhookconfigurations"`, true),
	Entry("has only the platform's own words if its admission has", `GKE Warden denied the request: wildcards are not allowed`, false),
)
