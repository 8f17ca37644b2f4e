package integration_test

import (
	"context"
	"fmt"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/internal/testkit/valkeytest"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A tenant cannot spend shared room", Label("slow"), Serial, func() {
	const perObject = "limit: 10, period: 24h, per: [Object]"

	It("by filling the bucket table through 1,000 small policies", func() {
		Running()
		tenant, shared := NewNamespace(), NewNamespace()
		Apply("", "limit: 1, period: 24h, per: [User], "+InNamespace(shared))
		SubmitMany(1000, func(int) client.Object { return PolicyOf(tenant, perObject) })
		replica := StartEnforcing(1001)
		oneWriteEach := func() int {
			var sum atomic.Int64
			InParallel(400, func(i int) { sum.Add(int64(Admitted(User(shared, fmt.Sprint("user-", i)), 1))) })
			return int(sum.Load())
		}

		Expect(oneWriteEach()).To(Equal(400))
		Expect(Admitted(User(tenant, "dev"), 260)).To(Equal(260))
		Expect(replica.Metric("sluice_buckets")).To(BeNumerically("~", 197_000, 3000), "the table must be full, but for the last eviction")
		Expect(oneWriteEach()).To(BeZero())
	})

	It("by slowing the store with as many policies as the advised quota allows", func(ctx context.Context) {
		testproc.Require("kube-controller-manager") // which counts for the quota
		replica, tenant := Running("store.url="+valkeytest.Start().URL(), FailClosed), NewNamespace()
		Kubectl("apply", "-n", tenant, "-f", "config/tenant-quota.yaml")
		// The controller looks for new resources only every 30s.
		Kubectl("wait", "-n", tenant, "-f", "config/tenant-quota.yaml", "--timeout=90s",
			`--for=jsonpath={.status.used.count/ratelimitpolicies\.sluice\.dev}=0`)

		for range 19 {
			Submit(tenant, perObject)
		}
		last := Apply(tenant, perObject)
		Expect(Kube.Client.Create(ctx, PolicyOf(tenant, perObject))).To(MatchError(ContainSubstring("exceeded quota")))

		w := User(tenant, "dev")
		Expect(Together(32, func(int) int { return Admitted(w, 20) })).To(Equal(640))
		Expect(replica.Metric("sluice_decisions_total", KeyOf(last), "admitted")).To(BeEquivalentTo(640))
		Expect(replica.Metric("sluice_store_errors_total")).To(BeZero())
		Expect(replica.Metric("sluice_store_fallback")).To(BeZero())
	})

})
