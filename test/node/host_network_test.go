//go:build linux && node

package node_test

import (
	"context"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/test/internal/cluster"
)

var _ = Describe("An upgrade with hostNetwork on one node", func() {
	// Failing closed shows that the new pod can start while no pod answers.
	values := []string{"hostNetwork=true", "webhook.failurePolicy=Fail"}

	expectEnforcingSuccessor := func(ctx context.Context, old corev1.Pod, namespace string, ban client.Object) {
		GinkgoHelper()
		Eventually(ctx, sluicePods).Should(ConsistOf(And(beAReadySuccessorOf(old), HaveField("Spec.HostNetwork", true))))
		Eventually(func() []string { return write(ctx, namespace, "runaway", 3) }).Should(HaveEach(beRefusedBy(ban)))
		Expect(stored(ctx, namespace)).To(BeEmpty())
	}

	It("ends, and the new pod enforces", func(ctx context.Context) {
		old := install(ctx, values...)[0]
		namespace, ban := newNamespace(ctx), banServiceAccounts(ctx)
		upgrade(ctx, append(values, "podAnnotations.rollout=second")...)
		expectEnforcingSuccessor(ctx, old, namespace, ban)
	})

	It("ends with --reset-then-reuse-values from a release whose rollout would wait for a spare node", func(ctx context.Context) {
		release := GinkgoT().TempDir()
		must(kube.Run(ctx, "hack/extract-release.sh", release, "0.1.0"))
		args := chartArgs("install", values...)
		args[2] = filepath.Join(release, "charts/sluice")
		DeferCleanup(uninstall)
		// The pod has today's image, which waits for the rights that this chart lacks. It holds the node's ports meanwhile.
		must(kube.Run(ctx, "helm", append(args, "--create-namespace")...))
		Eventually(ctx, sluicePods).Should(ConsistOf(HaveField("Status.Phase", corev1.PodRunning)))
		Expect(kubectl(ctx, "get", "deployment", cluster.Release, "--namespace", cluster.Namespace,
			"--output=jsonpath={.spec.strategy.rollingUpdate}")).To(MatchJSON(`{"maxSurge": 1, "maxUnavailable": 0}`))
		old := must(sluicePods(ctx))[0]

		must(kube.Run(ctx, "helm", append(chartArgs("upgrade"), "--reset-then-reuse-values", "--wait")...))
		expectEnforcingSuccessor(ctx, old, newNamespace(ctx), banServiceAccounts(ctx))
	})
})
