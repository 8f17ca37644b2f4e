package upgrade_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = DescribeTable("A new replica waits, unready, and names what it lacks", func(ctx context.Context, version string, missing []string, degraded OmegaMatcher) {
	old := startRelease(ctx, installRelease("helm", version, FailClosed))
	dev := User(NewNamespace(), "dev")
	policy := ApplyBeforeFault(dev.Namespace, "limit: 0, period: 1h, subjects: [{kind: User, name: dev}]")

	By("starting today's binary under the release's CRDs and RBAC")
	next := StartUnready(cluster.ReplicaOptions{})
	for _, name := range missing {
		Eventually(next.Log).Should(MatchRegexp("Waiting for CRDs and rights.*" + name))
	}
	Consistently(func(g Gomega) {
		g.Expect(next.Ready()).NotTo(Succeed())
		g.Expect(cluster.Get("http://"+next.Health+"/healthz")).Error().NotTo(HaveOccurred(), "the kubelet would restart it")
		g.Expect(dev.Create(ctx)).To(BeThrottled(), "the old replica serves on")
	}, 5*time.Second, 250*time.Millisecond).Should(Succeed())

	By("upgrading the chart, with no restart")
	upgradeChart("helm")
	Eventually(next.Ready).Should(Succeed())
	Kube.Service.SetEndpoints(next)
	Terminate(old)
	awaitEnforcing(ctx, next)
	Expect(dev.Create(ctx)).To(BeThrottled())
	Expect(next.Metric("sluice_decisions_total", KeyOf(policy), "refused")).To(BeEquivalentTo(1))
	Eventually(DegradedOf(policy)).Should(degraded)
	Terminate(next)
},
	// 0.1.0 has no checkpoint to hand its counts over in.
	Entry("under 0.1.0", "0.1.0", []string{"ratelimitgrants", "sluice-journal", "sluice-checkpoint"}, BeFault(v1alpha1.ReasonCountsLost)),
	Entry("under 0.2.0", "0.2.0", []string{"watch configmaps sluice-journal", "patch events"}, BeExact()),
)
