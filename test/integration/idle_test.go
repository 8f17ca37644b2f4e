package integration_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("An installation", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("writes only heartbeats while idle, even after another manager edits the configuration", Label("slow"), func() {
		Install("replicaCount=2", "store.allowPerReplicaLimits=true")
		Start(2)
		policy := Apply(ns, "limit: 0, period: 1h")
		AwaitCondition(Submit(ns, "limit: 1, period: 1h, resourceRules: [{resources: [podz]}]"), "Ready", "UnknownResource")
		Kubectl("patch", "validatingwebhookconfiguration", cluster.Release, "--type=json", "--field-manager=admissionsenforcer", "--patch", `[
			{"op":"add","path":"/webhooks/0/namespaceSelector/matchExpressions","value":[{"key":"control-plane","operator":"DoesNotExist"}]},
			{"op":"add","path":"/webhooks/0/matchConditions/0","value":{"name":"theirs","expression":"true"}}]`)
		Eventually(AwaitCondition).WithArguments(policy, "Ready", "Active").Should(ContainSubstring("has added a selector or a condition"))

		// Each replica's probes are dry runs, and show that its loops are turning.
		type activity struct {
			probes, heartbeats int
			others             []string
		}
		since := func(began time.Time) (a activity) {
			for _, e := range AuditEvents(`"username":"system:serviceaccount:sluice-system:sluice"`) {
				switch {
				case e.RequestReceivedTimestamp.Time.Before(began):
				case strings.Contains(e.RequestURI, "dryRun=All"):
					a.probes++
				case e.ObjectRef.Name == "sluice-journal":
					a.heartbeats++
				default:
					a.others = append(a.others, e.Verb+" "+e.RequestURI)
				}
			}
			return a
		}
		// rest waits until the two replicas have probed for some time.
		rest := func(length time.Duration) (activity, time.Duration) {
			began := time.Now()
			Eventually(func() int { return since(began).probes }).WithPolling(intervals.Probe).
				Should(BeNumerically(">=", 2*int(length/intervals.Probe)))
			return since(began), time.Since(began)
		}
		rest(intervals.Rollout + 2*intervals.Heartbeat) // They first report that they count apart.
		idle, took := rest(3 * intervals.Heartbeat)
		Expect(idle.others).To(BeEmpty())
		Expect(idle.heartbeats).To(And(BeNumerically(">=", 2), BeNumerically("<=", 2*(1+int(took/intervals.Heartbeat)))))
		Expect(Configuration().Webhooks[0].MatchConditions[0].Name).To(Equal("theirs"))
		Expect(Admitted(User(ns, "dev"), 1)).To(BeZero())
	})
})
