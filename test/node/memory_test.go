//go:build linux && node

package node_test

import (
	"context"
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A memory limit", func() {
	goLimit := func(ctx context.Context) []float64 { return ofEachReplica(ctx, "go_gc_gomemlimit_bytes") }

	It("with an exponent reaches the process, which gives Go 60% of it", func(ctx context.Context) {
		install(ctx, "resources.limits.memory=200e6")
		Expect(goLimit(ctx)).To(ConsistOf(BeNumerically("~", 120e6, 1)))
	})

	It("that was removed stays removed under --reuse-values", func(ctx context.Context) {
		install(ctx, "resources.limits.memory=null")
		upgradeReusingValues(ctx, "podAnnotations.rollout=second")
		Eventually(ctx, sluicePods).Should(ConsistOf(HaveField("Annotations", HaveKey("rollout"))))

		pod := &must(sluicePods(ctx))[0]
		Expect(pod.Spec.Containers[0].Resources.Limits).To(BeEmpty())
		Expect(pod.Spec.Containers[0].Resources.Requests.Memory().String()).To(Equal("128Mi"))
		Expect(goLimit(ctx)).To(ConsistOf(float64(math.MaxInt64)))
	})
})
