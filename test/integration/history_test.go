package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/testkit/browser"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/internal/timing"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

func trafficOf(args ...string) (traffic live.Traffic) {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(Sluice(append([]string{"top", "--usage", "-o", "json"}, args...)...)), &traffic)).To(Succeed())
	return traffic
}

func reportPage() string { return Sluice("report", "--file", "-") }

// fitAScreen matches an output of at most so many lines and columns.
func fitAScreen(lines, columns int) OmegaMatcher {
	return WithTransform(func(output string) []string { return strings.Split(strings.TrimSuffix(output, "\n"), "\n") }, And(
		WithTransform(func(all []string) int { return len(all) }, BeNumerically("<=", lines)), HaveEach(MatchRegexp(fmt.Sprintf(`^[^\x1b]{0,%d}$`, columns)))))
}

var _ = Describe("The history", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("gives the same advice, figures and report after a restart, and while Sluice is down", func() {
		replica := Running()
		policy := Apply("", "mode: Audit, limit: 5, period: 1h, "+InNamespace(ns))
		Kubectl("annotate", "cslp", policy.GetName(), "sluice.dev/values-key=policies.creates")
		Expect(Admitted(User(ns, "heavy"), 20)).To(Equal(20))
		expectAll := func() {
			GinkgoHelper()
			Expect(Sluice("recommend", "--helm-values")).To(And(ContainSubstring("Went over the limit: heavy"),
				MatchYAML("policies: {creates: {limit: 5, overrides: [{name: heavy, limit: 5, burst: 40, subjects: [{kind: User, name: heavy}]}]}}")))
			Expect(trafficOf("-n", ns, "--by", "writer").Flows).To(HaveExactElements(And(HaveField("Writer", "heavy"), HaveField("Writes", int64(20)), HaveField("WouldRefuse", int64(15)))))
			Expect(reportPage()).To(And(ContainSubstring("heavy made 20 of the 20 writes"), ContainSubstring("it would have refused 15 writes")))
		}
		expectAll()
		Terminate(replica)
		expectAll()
		Expect(reportPage()).To(ContainSubstring("only what Sluice has saved"))
		StartSuccessor(policy)
		expectAll()
	})

	It("has what three replicas have seen before it is saved, and keeps that when all of them crash later", func() {
		setIntervals(func(i *timing.Intervals) { i.History = history.Step })
		Install("store.url="+valkeytest.Start().URL(), "replicaCount=3")
		replicas := Start(3)
		policy := Apply(ns, "limit: 100, period: 24h")
		for _, replica := range replicas {
			Eventually(replica.Metric).WithArguments("sluice_policy_ready", KeyOf(policy)).Should(BeEquivalentTo(1))
			Expect(Flood(CallerOf(replica), 40, func(int) []byte { return cluster.Review(ns, "dev", "") })).To(BeNumerically(">=", 20))
		}
		whole := And(ContainSubstring("dev made 100 of the 100 writes"), ContainSubstring("20 writes. The most"))
		Eventually(reportPage).WithPolling(500 * time.Millisecond).Should(whole)

		saved := func() int64 {
			var stored corev1.ConfigMap
			Expect(Kube.Client.Get(context.Background(), client.ObjectKey{Namespace: cluster.Namespace, Name: "sluice-history"}, &stored)).To(Succeed())
			return history.Total(new(Must(history.Decode(&stored))).Flows()).Writes
		}
		clock.Step(history.Step)
		Eventually(saved).Should(BeEquivalentTo(100))
		Expect(reportPage()).To(whole)
		KillReplicas()
		Expect(reportPage()).To(whole)
	})

	DescribeTable("is reported, and stops no enforcement, if it", func(version, problem, versionAfter string) {
		Install()
		Kubectl("patch", "configmap", "sluice-history", "-n", cluster.Namespace, "--patch", `{"data":{"version":"`+version+`"}}`)
		replica := Start(1)[0]
		Apply(ns, "limit: 1, period: 1h")
		Expect(Admitted(User(ns, "dev"), 3)).To(Equal(1))
		Expect(strings.Join(strings.Fields(Sluice("status")), " ")).To(ContainSubstring(problem))
		Expect(reportPage()).To(And(ContainSubstring(problem), ContainSubstring("2 writes. The most")))
		Eventually(EventsIn).WithArguments(cluster.Namespace).Should(ContainElement(HaveField("Message", ContainSubstring(problem))))
		Terminate(replica)
		Expect(Kubectl("get", "configmap", "sluice-history", "-n", cluster.Namespace, "-o", "jsonpath={.data.version}")).To(Equal(versionAfter))
	},
		Entry("is newer", "2", "the history is from a newer Sluice", "2"),
		Entry("is damaged", "?", "the history is damaged", "1"),
	)

	It("of forty teams fits a screen in top, which says what it left out, and has a bounded number of series", func() {
		replica := Running()
		Apply("", "limit: 4, period: 1h, per: [User, Object], subjects: [{kind: ServiceAccount, namespace: '*', name: 'deployer-*'}]")
		Apply("", "limit: 2, period: 1h, per: [Namespace], mode: Audit, subjects: [{kind: ServiceAccount, namespace: '*', name: 'deployer-*'}]")
		Expect(Flood(CallerOf(replica), 440, func(i int) []byte {
			team := fmt.Sprint("a-team-with-a-long-name-", i%40)
			return cluster.Review(team, fmt.Sprint("system:serviceaccount:", team, ":deployer-of-the-application-number-", i/40), "")
		})).To(Equal(440))

		Expect(Sluice("top", "--usage", "-A")).To(And(fitAScreen(30, 120), ContainSubstring("This leaves out 460 of 480 budgets")))
		Expect(Sluice("top", "--usage", "-A", "--by", "writer,namespace,resource")).To(And(fitAScreen(30, 120), ContainSubstring("This leaves out 420 of 440 rows, with 420 writes")))
		Expect(Sluice("top", "--usage", "-A", "--by", "namespace", "--limit", "2")).To(MatchRegexp(`^NAMESPACE +WRITES +BYTES +ADDED +WOULD REFUSE\n(a-team\S+ +11 .* 9\n){2}\n`))
		Expect(trafficOf("-A", "--by", "writer").Flows).To(HaveLen(440))
		Expect(Sluice("status")).To(fitAScreen(40, 80))
		metrics := Must(replica.Scrape())
		Expect([]int{strings.Count(metrics, "sluice_namespace_writes{"), strings.Count(metrics, "sluice_namespace_throttled{")}).To(HaveEach(10))
	})

	It("makes a page that Chromium opens with no error and no request, with no data and with some", Label("slow"), func() {
		Running()
		path := filepath.Join(GinkgoT().TempDir(), "report.html")
		open := func() string {
			GinkgoHelper()
			Sluice("report", "--file", path)
			visit := browser.Open(path)
			Expect(append(visit.Console, visit.Requests...)).To(BeEmpty())
			return visit.DOM
		}
		Expect(open()).To(ContainSubstring("No charts yet"))
		ApplyGuard("")
		Expect(Admitted(User(ns, "<img src=x>"), 1)).To(Equal(1))
		Eventually(reportPage).Should(ContainSubstring("</i>the quota"))
		Expect(open()).To(And(ContainSubstring("&lt;img src=x&gt;</td>"), Not(ContainSubstring("<img"))))
	})
})
