package integration_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("When the cluster is in trouble, Sluice", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("restarts with etcd at its quota and a registration change pending, and enforces what is registered", func(ctx context.Context) {
		Running()
		Apply(ns, "limit: 0, period: 1h, resourceRules: [{resources: [configmaps]}]")
		KillReplicas()
		pending, dev := Submit(ns, "limit: 0, period: 1h, resourceRules: [{resources: [secrets]}]"), User(ns, "dev")
		createSecret := func() error {
			return ErrorOf(dev.CoreV1().Secrets(ns).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "new"}}, metav1.CreateOptions{}))
		}
		Expect(Kube.SetEtcdFull(true)).To(Succeed())
		DeferCleanup(Kube.SetEtcdFull, false)
		Expect(createSecret()).To(MatchError(ContainSubstring("database space exceeded")))

		began := time.Now()
		Start(1)
		ExpectPrompt([]time.Duration{time.Since(began)}, 15*time.Second)
		Expect(dev.Create(ctx)).To(BeThrottled())

		By("making the change once there is room")
		Expect(Kube.SetEtcdFull(false)).To(Succeed())
		AwaitReady(pending)
		Expect(createSecret()).To(BeThrottled())
	})

	It("waits for an API server that is down at start, alive but not ready", func() {
		Install()
		replica := StartUnready(cluster.ReplicaOptions{Launch: launchCutOff})
		Kube.Service.SetEndpoints(replica)
		alive := func() error { return ErrorOf(cluster.Get("http://" + replica.Health + "/healthz")) }
		Eventually(alive).WithTimeout(10*time.Second).Should(Succeed(), "the kubelet restarts a container that fails its liveness probe")
		Consistently(func(g Gomega) {
			g.Expect(alive()).To(Succeed())
			g.Expect(replica.Ready()).NotTo(Succeed())
		}, 2*intervals.Resources, intervals.Tick).Should(Succeed())
		logWhileWaiting := replica.Log()

		reconnect(replica)
		Eventually(replica.Ready).Should(Succeed())
		Apply(ns, "limit: 0, period: 1h")
		Expect(Admitted(User(ns, "dev"), 1)).To(BeZero())
		Expect(logWhileWaiting).To(ContainSubstring("connection refused"), "the log must say what Sluice waits for")
	})

	It("has a ban Ready within 5s behind a bulk apply of 500 policies", Label("slow"), func(ctx context.Context) {
		Running()
		tenants := make([]string, 20)
		for i := range tenants {
			tenants[i] = NewNamespace()
		}
		DeferCleanup(func(ctx context.Context) {
			KillReplicas() // They would follow each deletion.
			for _, tenant := range tenants {
				Expect(Kube.Client.DeleteAllOf(ctx, &v1alpha1.RateLimitPolicy{}, client.InNamespace(tenant))).To(Succeed())
			}
		})
		InParallel(500, func(i int) { Create(PolicyOf(tenants[i%len(tenants)], "limit: 100, period: 1h")) })

		began := time.Now()
		Apply(ns, "limit: 0, period: 1h")
		ExpectPrompt([]time.Duration{time.Since(began)}, 5*time.Second)
		Expect(User(ns, "dev").Create(ctx)).To(BeThrottled())
	})
})
