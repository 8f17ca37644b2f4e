package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The registration", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("keeps a tenant's wildcard to that tenant, beside a cluster policy on Jobs", func(ctx context.Context) {
		replica, theirs, ours := Running(FailClosed), Create(ConfigMap(NewNamespace(), "a")), Create(ConfigMap(ns, "a"))
		Apply("", "limit: 100, period: 1h, resourceRules: [{resources: [jobs]}]")
		Apply(ns, "limit: 100, period: 1h, "+EveryWrite)
		whileFrozen(replica, func() {
			Expect(Kube.Client.Update(ctx, theirs)).To(Succeed())
			Expect(Kube.Client.Update(ctx, ours)).To(BeUnanswered())
		})
	})
})
