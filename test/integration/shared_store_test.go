package integration_test

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/testkit/testcert"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("Three replicas on one store", func() {
	var (
		ns       string
		replicas []*cluster.Replica
	)
	BeforeEach(func() { ns = NewNamespace() })

	// They fail closed, so that an error of the webhook's fails the spec.
	startOn := func(url string, values ...string) {
		Install(append(values, "store.url="+url, "replicaCount=3", FailClosed)...)
		replicas = Start(3)
	}
	// through sends writes to these replicas alone, and waits until the API server has noticed.
	through := func(ctx context.Context, only ...*cluster.Replica) {
		Kube.Service.SetEndpoints(only...)
		Kube.Service.Disconnect()
		Eventually(func() error {
			return Kube.Client.Create(ctx, ConfigMap(ns, "dry"), client.DryRunAll)
		}).Should(Succeed())
	}
	// spread posts a user's reviews to each replica in turn, and returns how many were allowed.
	spread := func(user string, each int) int {
		var callers []*cluster.Caller
		for _, replica := range replicas {
			callers = append(callers, CallerOf(replica))
		}
		return Together(len(callers), func(i int) int {
			return Flood(callers[i], each, func(int) []byte { return cluster.Review(ns, user, "") })
		})
	}
	awaitFallback := func(want float64) {
		GinkgoHelper()
		Eventually(func(g Gomega) {
			for _, replica := range replicas {
				g.Expect(replica.Metric("sluice_store_fallback")).To(Equal(want))
			}
		}).WithTimeout(10 * time.Second).Should(Succeed())
	}
	applyToAll := func(spec string) client.Object {
		policy := Apply(ns, spec)
		for _, replica := range replicas {
			Eventually(replica.Metric).WithArguments("sluice_policy_ready", KeyOf(policy)).Should(BeEquivalentTo(1))
		}
		return policy
	}

	It("admit exactly the limit however traffic falls, over kills and restarts, and add up their status", func(ctx context.Context) {
		startOn(valkeytest.Start().URL())
		policy := applyToAll("limit: 50, period: 24h")

		By("traffic through the API server, over all three")
		even := User(ns, "even")
		Expect(Together(64, func(int) int { return Admitted(even, 3) })).To(Equal(50))
		for _, replica := range replicas {
			Expect(replica.Metric("sluice_decisions_total", KeyOf(policy))).To(BeNumerically(">", 0))
		}
		Expect(spread("direct", 30)).To(Equal(50))
		Eventually(StatusOf).WithArguments(policy).Should(And(HaveField("Throttled", int64(142+40)), HaveField("TopThrottled", HaveExactElements(
			And(HaveField("User", "even"), HaveField("Count", int64(142))), And(HaveField("User", "direct"), HaveField("Count", int64(40)))))))

		By("all of it on one, which is then killed")
		lopsided := User(ns, "lopsided")
		through(ctx, replicas[0])
		Expect(Admitted(lopsided, 20)).To(Equal(20))
		replicas[0].Kill()
		through(ctx, replicas[1])
		Expect(Admitted(lopsided, 20)).To(Equal(20))

		By("restarting all three")
		KillReplicas()
		through(ctx, Start(3)...)
		Expect(Admitted(lopsided, 20)).To(Equal(10))
		Expect(Admitted(even, 1)).To(BeZero())
	})

	It("answer every call through faults of the server, say so, and count together again within 10s", Label("slow"), func() {
		server := valkeytest.Start()
		startOn(server.URL())
		policy := applyToAll("limit: 30, period: 24h, overrides: [{name: busy, subjects: [{kind: User, name: busy}], limit: 1000000}]")
		load := StartTraffic(User(ns, "busy"))

		By("SCRIPT FLUSH")
		server.Do("SCRIPT", "FLUSH")
		Expect(spread("flush", 30)).To(Equal(30))

		By("a restart")
		server.Kill()
		awaitFallback(1)
		server.Restart()
		awaitFallback(0)
		Expect(spread("restart", 30)).To(Equal(30))

		By("a freeze")
		server.Signal(syscall.SIGSTOP)
		awaitFallback(1)
		Expect(spread("frozen", 50)).To(Equal(90), "the worst overshoot is one budget for each replica")
		AwaitCondition(policy, "Degraded", v1alpha1.ReasonStoreUnavailable)
		Expect(replicas[0].Metric("sluice_store_errors_total")).To(BeNumerically(">", 0))
		server.Signal(syscall.SIGCONT)
		awaitFallback(0)
		Expect(spread("thawed", 30)).To(Equal(30))

		load.Await(20)
		load.Stop()
		Expect(load.Refused.Load()).To(BeZero())
		// The server came back empty from its restart, and that outranks an outage that is over.
		Eventually(DegradedOf(policy)).Should(And(BeFault(v1alpha1.ReasonCountsLost), Say("unavailable")))
	})

	It("follow a Sentinel's failover under traffic, with the counts", Label("slow"), func() {
		primary, url := valkeytest.StartSentinel()
		startOn(url)
		applyToAll("limit: 30, period: 24h, overrides: [{name: busy, subjects: [{kind: User, name: busy}], limit: 1000000}]")
		load := StartTraffic(User(ns, "busy"))
		Expect(spread("dev", 5)).To(Equal(15))
		load.Await(20)

		primary.Kill()
		failed := time.Now()
		for _, replica := range replicas {
			Eventually(replica.Metric).WithArguments("sluice_store_errors_total").Should(BeNumerically(">", 0))
		}
		awaitFallback(0)
		Expect(time.Since(failed)).To(BeNumerically("<", 10*time.Second))
		Expect(spread("dev", 30)).To(Equal(15))
		load.Await(20)
	})

	It("hold stacked user and namespace limits on a Cluster", Label("slow"), func() {
		startOn(valkeytest.StartCluster())
		applyToAll("limit: 3, period: 24h, per: [User]")
		applyToAll("limit: 10, period: 24h, per: [Namespace]")
		Expect(spread("{greedy}", 30)).To(Equal(3))
		Expect(spread("a", 5) + spread("b", 5) + spread("c", 5)).To(Equal(7))
		awaitFallback(0)
	})

	It("take TLS and a password from Secrets, and show the password nowhere", func() {
		const password = "correct-horse"
		ca, port := testcert.NewCA(), testproc.FreePort()
		certFile, keyFile := ca.Issue("valkey").Write(GinkgoT().TempDir())
		server := valkeytest.Start(fmt.Sprint("tls-port ", port), "tls-cert-file "+certFile, "tls-key-file "+keyFile,
			"tls-auth-clients no", "requirepass not-yet")
		CreateSecret("store", map[string][]byte{"password": []byte(password), "ca.crt": ca.Cert})

		By("starting while the server refuses the password")
		startOn("rediss://"+testproc.Address(port), "store.existingSecret=store", "store.caSecret=store")
		policy := applyToAll("limit: 30, period: 24h")
		AwaitCondition(policy, "Degraded", v1alpha1.ReasonStoreUnavailable)

		server.Do("-a", "not-yet", "CONFIG", "SET", "requirepass", password)
		awaitFallback(0)
		Expect(spread("dev", 30)).To(Equal(30))
		Expect(replicas[0].Log()).To(ContainSubstring("WRONGPASS"))
		Expect(replicas[0].Log() + strings.Join(replicas[0].Args, " ") + string(Must(yaml.Marshal(policy)))).NotTo(ContainSubstring(password))
	})
})
