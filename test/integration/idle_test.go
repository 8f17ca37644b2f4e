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

	It("writes nothing while idle, even after another manager edits the configuration", func() {
		Install("replicaCount=2", "store.allowPerReplicaLimits=true")
		Start(2)
		policy := Apply(ns, "limit: 0, period: 1h")
		AwaitCondition(Submit(ns, "limit: 1, period: 1h, resourceRules: [{resources: [podz]}]"), "Ready", "UnknownResource")
		Kubectl("patch", "validatingwebhookconfiguration", cluster.Release, "--type=json", "--field-manager=admissionsenforcer", "--patch", `[
			{"op":"add","path":"/webhooks/0/namespaceSelector/matchExpressions","value":[{"key":"control-plane","operator":"DoesNotExist"}]},
			{"op":"add","path":"/webhooks/0/matchConditions/0","value":{"name":"theirs","expression":"true"}}]`)
		Eventually(AwaitCondition).WithArguments(policy, "Ready", "Active").Should(ContainSubstring("has added a selector or a condition"))

		// Each replica's probes are dry runs, and show that its loops are turning.
		count := func() (probes, writes int) {
			for _, e := range AuditEvents(`"username":"system:serviceaccount:sluice-system:sluice"`) {
				if strings.Contains(e.RequestURI, "dryRun=All") {
					probes++
				} else {
					writes++
				}
			}
			return probes, writes
		}
		writesAfter := func(moreProbes int) int {
			probes, _ := count()
			Eventually(func() int { n, _ := count(); return n }).WithPolling(time.Second).Should(BeNumerically(">=", probes+moreProbes))
			_, writes := count()
			return writes
		}
		settled := writesAfter(2)
		Expect(writesAfter(4)).To(Equal(settled))
		Expect(Configuration().Webhooks[0].MatchConditions[0].Name).To(Equal("theirs"))
		Expect(Admitted(User(ns, "dev"), 1)).To(BeZero())
	})
})
