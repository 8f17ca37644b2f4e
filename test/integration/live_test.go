package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// kubeconfigWith returns that of a new service account with one cluster role, in its namespace or everywhere.
func kubeconfigWith(ctx context.Context, ns, name, role string, everywhere bool) string {
	GinkgoHelper()
	Kubectl("create", "serviceaccount", name, "-n", ns)
	binding, who := "rolebinding", "system:serviceaccount:"+ns+":"+name
	if everywhere {
		binding = "clusterrolebinding"
	}
	Kubectl("create", binding, ns+"-"+name, "-n", ns, "--clusterrole", role, "--serviceaccount", ns+":"+name)
	DeferCleanup(func() { Kubectl("delete", binding, ns+"-"+name, "-n", ns) })
	Eventually(Kube.Run).WithArguments("", "kubectl", "auth", "can-i", "list", "slp", "-n", ns, "--as", who).Should(HavePrefix("yes"))
	return Must(Kube.WriteKubeconfig(Must(Kube.ServiceAccount(ctx, ns, name))))
}

func usageOf(args ...string) (answer live.Usage) {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(Sluice(append([]string{"top", "--usage", "-o", "json"}, args...)...)), &answer)).To(Succeed())
	return answer
}

var _ = Describe("Live figures", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("tell a tenant with edit which policy refused it, and nothing of another tenant", func(ctx context.Context) {
		testproc.Require("kube-controller-manager") // which aggregates the role
		Running()
		rival, tenant := NewNamespace(), kubeconfigWith(ctx, ns, "tenant", "edit", false)
		both := "namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [" + ns + ", " + rival + "]}]}"
		own := Apply("", "limit: 2, period: 1h, message: Ask the platform team., "+both)
		shared := Apply("", "limit: 100, period: 24h, per: [Policy], "+both)
		Apply("", "limit: 50, period: 24h, per: [User], "+both)
		ban := Apply("", "limit: 0, period: 1h, subjects: [{kind: User, name: secret-agent}]")
		Expect(Admitted(User(rival, "secret-rival"), 3) + Admitted(User(rival, "secret-agent"), 1)).To(Equal(2))

		creates := func(args ...string) (string, error) {
			return Kube.Run("", "sh", "-c", "kubectl create configmap -n "+ns+" --kubeconfig "+tenant+" "+strings.Join(args, " ")+" 2>&1")
		}
		Expect(Must(creates("a --dry-run=server")) + Must(creates("a")) + Must(creates("b"))).NotTo(ContainSubstring("Warning"))
		Expect(creates("c --dry-run=server")).To(ContainSubstring("Warning: the real write would be refused: ClusterRateLimitPolicy " + own.GetName()))
		Expect(ErrorOf(creates("c"))).To(HaveOccurred())

		as := []string{"--kubeconfig", tenant, "-n", ns}
		top, explained := Sluice(append([]string{"top"}, as...)...), Sluice(append([]string{"explain", "create", "configmaps"}, as...)...)
		Expect(top).To(MatchRegexp(own.GetName() + ` +Enforce +2 per 1h +1 +- +(30m|29m\d+s) .*:tenant(?s:.*)Ask the platform team\.`))
		Expect(explained).To(And(MatchRegexp(own.GetName()+`: The budget has 0 left, and is full again in (1h|59m\d+s)\. This write would have to wait (30m|29m)`),
			ContainSubstring("Ask the platform team."), ContainSubstring(shared.GetName()+": The budget has 96 left")))
		Expect(usageOf(as...).Budgets).To(ConsistOf(
			And(HaveField("Policy", own.GetName()), HaveField("Peak", 2), HaveField("Over", 1)),
			And(HaveField("Policy", shared.GetName()), HaveField("Left", 96), HaveField("Peak", 0), HaveField("Spans", true)),
			And(HaveField("Left", 48), HaveField("Spans", true))))
		Eventually(EventsIn).WithArguments(ns).Should(HaveExactElements(HaveField("Message", ContainSubstring(own.GetName()))))

		By("asking for more")
		all := top + explained + Sluice(append([]string{"top", "--usage", "-o", "yaml"}, as...)...) +
			Sluice(append([]string{"explain", "create", "configmaps", "--as", "secret-agent"}, as...)...)
		Expect(strings.ReplaceAll(all, "by secret-agent", "")).NotTo(MatchRegexp("secret-|" + rival + "|" + ban.GetName()))
		for _, wider := range [][]string{{"-A"}, {"-n", rival}} {
			Expect(Kube.Run("", Kube.Binary, append([]string{"top", "--usage", "--kubeconfig", tenant}, wider...)...)).
				Error().To(MatchError(ContainSubstring("you must be allowed to create")))
		}
		Expect(usageOf("-A").Budgets).To(ContainElement(And(HaveField("Policy", shared.GetName()), HaveField("Peak", 4), HaveField("Writers", HaveLen(2)))))
		Expect(Kubectl("get", "configmaps,slg", "-A", "--selector", live.Key, "-o", "name")).To(BeEmpty())
	})

	It("tell a tenant of a refusal in its own budget that spans namespaces, after that has refilled", func(ctx context.Context) {
		testproc.Require("kube-controller-manager")
		Running()
		tenant := kubeconfigWith(ctx, ns, "tenant", "edit", false)
		policy := Apply("", "limit: 1, period: 3s, per: [User], "+InNamespace(ns))
		Eventually(Account(ns, "runaway").Create).WithArguments(ctx).Should(BeThrottled())
		Eventually(usageOf).WithArguments("-n", ns).Should(HaveField("Budgets", ContainElement(HaveField("Left", 1))))
		Expect(Sluice("top", "-n", ns, "--kubeconfig", tenant)).To(MatchRegexp(policy.GetName() + ".*:runaway"))
	})

	It("do not tell a tenant what is left of a budget that it names by a label", func(ctx context.Context) {
		testproc.Require("kube-controller-manager")
		Running()
		tenant := kubeconfigWith(ctx, ns, "tenant", "edit", false)
		Apply("", `limit: 77, period: 1h, per: ["ObjectLabel:app"], objectSelector: {matchLabels: {app: theirs}}`)
		explain := []string{"explain", "create", "configmaps", "-l", "app=theirs", "-n", ns}
		Expect(Sluice(explain...)).To(ContainSubstring("has 77 left"))
		Expect(Sluice(append(explain, "--kubeconfig", tenant)...)).To(And(ContainSubstring("is not shown"), Not(ContainSubstring("77 left"))))
	})

	It("name each override of one shared budget in top", func() {
		Running()
		Apply(ns, "limit: 1, period: 24h, per: [Policy], overrides: ["+
			"{name: first, limit: 1, subjects: [{kind: User, name: a}]}, {name: second, limit: 1, subjects: [{kind: User, name: b}]}]")
		Expect(Admitted(User(ns, "a"), 27) + Admitted(User(ns, "b"), 32)).To(Equal(2))
		Eventually(Sluice).WithArguments("top", "-n", ns).WithPolling(intervals.Counts).Should(MatchRegexp(`OVERRIDE\n31 .* second\n26 .* first\n`))
	})

	It("name two writers that a LeakyBucket holds, with the time", func() {
		Running()
		Apply(ns, "algorithm: LeakyBucket, limit: 4, period: 1s, per: [Namespace]")
		Expect(Together(2, func(i int) int { return Admitted(User(ns, fmt.Sprint("fighter-", i)), 4) })).To(Equal(8))
		Expect(Sluice("top", "-n", ns)).To(MatchRegexp(`fighter-0 \(4, held [\d.]+m?s\), fighter-1 \(4, held [\d.]+m?s\)`))
	})

	It("list 1,000 busy budgets whole, with what three replicas have seen, and say when none answers", Label("slow"), Serial, func() {
		Install("store.url="+valkeytest.Start().URL(), "replicaCount=3")
		replicas := Start(3)
		policy := Apply(ns, "limit: 100, period: 24h")
		for _, replica := range replicas {
			Eventually(replica.Metric).WithArguments("sluice_policy_ready", KeyOf(policy)).Should(BeEquivalentTo(1))
			Expect(Flood(CallerOf(replica), 1000, func(i int) []byte { return cluster.Review(ns, fmt.Sprint("user-", i), "") })).To(Equal(1000))
		}

		Eventually(func(g Gomega) {
			Kube.Service.Disconnect() // so that another replica answers each time
			answer, users := usageOf("-A"), sets.New[string]()
			for _, b := range answer.Budgets {
				g.Expect(b).To(And(HaveField("Peak", 3), HaveField("Left", 97)))
				users.Insert(b.User)
			}
			g.Expect([]int{len(answer.Budgets), users.Len(), answer.Omitted}).To(Equal([]int{1000, 1000, 0}))
		}).WithPolling(time.Second).MustPassRepeatedly(3).Should(Succeed())
		Expect(Sluice("top", "--usage", "-A")).To(ContainSubstring("Counting since"))

		KillReplicas()
		Expect(Kube.Run("", Kube.Binary, "top", "--usage", "-A")).Error().To(MatchError(ContainSubstring("cannot tell")))
	})

	It("come again and again with --watch", func() {
		Running()
		Apply(ns, "limit: 100, period: 24h")
		watching := Must(Kube.Spawn(nil, Kube.Binary, "top", "--usage", "--watch", "-n", ns, "--kubeconfig", Kube.Kubeconfig))
		DeferCleanup(watching.Kill)
		Eventually(watching.Log).Should(ContainSubstring("No budget is in use"))
		Admitted(User(ns, "dev"), 3)
		Eventually(watching.Log).Should(MatchRegexp(`100 per 24h +3 +3 +97 +- +dev`))
	})
})
