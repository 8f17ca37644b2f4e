//go:build linux && node

package node_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/test/internal/cluster"
	"sluice.dev/sluice/test/internal/node"
)

var _ = Describe("The kubelet's probes", func() {
	It("find a replica that cannot read the policies alive, and ready only once it can", func(ctx context.Context) {
		DeferCleanup(uninstall)
		must(kube.Run(ctx, "helm", append(chartArgs("install", "rbac.create=false"), "--create-namespace")...))
		Eventually(ctx, sluicePods).Should(HaveLen(1))
		pod := &must(sluicePods(ctx))[0]

		Eventually(ctx, probes(pod, "Liveness", "successful")).Should(BeNumerically(">", 0))
		Eventually(ctx, probes(pod, "Readiness", "failed")).Should(BeNumerically(">", 1))
		Expect(probes(pod, "Readiness", "successful")(ctx)).To(BeZero())
		Expect(current(pod)(ctx)).To(haveContainer(HaveField("Ready", false)))
		Expect(kube.PodLog(ctx, pod)).To(ContainSubstring("ratelimitpolicies"), "the log must name the rights that are missing")

		upgrade(ctx, "rbac.create=true")
		Expect(current(pod)(ctx)).To(haveContainer(HaveField("Ready", true), HaveField("RestartCount", BeZero())))
	})

	It("take a replica that hangs out of the Service, and then restart it", func(ctx context.Context) {
		pod := &install(ctx)[0]
		pid := must(kube.PID(pod))
		endpointReady := func() string {
			return kubectl(ctx, "get", "endpointslices", "--namespace", cluster.Namespace,
				"--selector=kubernetes.io/service-name="+cluster.Release, "--output=jsonpath={.items[*].endpoints[*].conditions.ready}")
		}
		Eventually(endpointReady).Should(Equal("true"))

		must(kube.Exec(ctx, "kill", "-STOP", pid))
		Eventually(endpointReady).WithPolling(time.Second).Should(Equal("false"))
		Eventually(ctx, probes(pod, "Liveness", "failed")).WithTimeout(2 * time.Minute).WithPolling(time.Second).
			Should(BeNumerically(">=", pod.Spec.Containers[0].LivenessProbe.FailureThreshold))

		// A stopped process cannot act on SIGTERM, so the kubelet would wait out the whole grace period.
		must(kube.Exec(ctx, "kill", "-CONT", pid))
		Eventually(ctx, current(pod)).Should(haveContainer(HaveField("Ready", true), HaveField("RestartCount", BeEquivalentTo(1))))
		Eventually(endpointReady).Should(Equal("true"))
	})
})

// probes returns a function that reads how many of a pod's probes have had a result, by the kubelet's count.
func probes(pod *corev1.Pod, kind, result string) func(context.Context) (float64, error) {
	return func(ctx context.Context) (float64, error) {
		scrape, err := kube.Core.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", node.Name, "proxy/metrics/probes").DoRaw(ctx)
		if err != nil {
			return 0, err
		}
		return cluster.SumOf(string(scrape), "prober_probe_total", pod.Name, kind, result)
	}
}
