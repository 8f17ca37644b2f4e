package e2e_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("Memory stays under the chart's limit", Serial, func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("with the table full and 64 reviews of 12 MB at once", func() {
		replica := Running()
		for range 9 {
			Submit(ns, "algorithm: SlidingWindow, limit: 100, period: 24h")
		}
		Apply(ns, "algorithm: SlidingWindow, limit: 100, period: 24h")
		caller := CallerOf(replica)
		Flood(caller, 20_000, func(i int) []byte { return cluster.Review(ns, fmt.Sprint("user-", i), "") })
		Expect(replica.Metric("sluice_buckets")).To(BeEquivalentTo(200_000), "the table must be full")

		large := cluster.Review(ns, "user-0", strings.Repeat("x", 12_000_000))
		Together(64, func(int) int {
			Expect(caller.Post(large)).To(BeTrue())
			return 0
		})
		ExpectMemoryUnder(1, replica)
	})

	It("and other writes stay prompt, under the most costly conditions on the largest objects", func(ctx context.Context) {
		// On a busy machine, the API server alone can take most of the usual timeout to encode these reviews.
		replica, bystander := Running(FailClosed, "webhook.timeoutSeconds=15"), User(NewNamespace(), "bystander")
		Apply(bystander.Namespace, "limit: 1000000, period: 1s")
		var conditions []string
		for i, expression := range []string{
			"object.data.huge.replace('<', object.data.huge) == ''",
			"object.data.all(a, object.data.all(b, a != b + 'x'))",
			"object.data.all(a, !object.data.short.matches('(x|xx){1,200}y'))",
			"object.data.all(a, object.data.short.replace('x', object.data.short) != '')",
			"lists.range(1000).map(a, object.data.huge + object.data.huge).size() == 0",
			"object.data.all(a, size(object.data.huge) > 0)",
			"object.data.all(a, object.data == oldObject.data || true)",
			"object.data.all(a, object.data.huge.lowerAscii() != '')",
		} {
			conditions = append(conditions, fmt.Sprintf("{name: c%d, expression: %q}", i, expression))
		}
		// JSON spells each < with six bytes, so an update of this object is a review of 12 MB.
		largest := map[string]string{"huge": strings.Repeat("<", 980_000), "short": strings.Repeat("x", 1400)}
		for i := range 4000 {
			largest[fmt.Sprint("key-", i)] = ""
		}
		const writers = 4
		for i := range writers {
			Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: fmt.Sprint("largest-", i)}, Data: largest})
		}
		policy := Apply("", "limit: 0, period: 1h, matchConditions: ["+strings.Join(conditions, ", ")+"], "+ConfigMapUpdates+", "+InNamespace(ns))

		var finished atomic.Int64
		var waits []time.Duration
		Together(writers+1, func(i int) int {
			if i == writers {
				for finished.Load() < writers {
					began := time.Now()
					Expect(bystander.Create(ctx)).To(Succeed())
					waits = append(waits, time.Since(began))
				}
				return 0
			}
			defer finished.Add(1)
			for range 4 {
				Expect(ErrorOf(Kube.Core.CoreV1().ConfigMaps(ns).Patch(ctx, fmt.Sprint("largest-", i), types.MergePatchType,
					[]byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{}))).To(BeThrottled(), "running over the cost is no way round")
			}
			return 0
		})
		ExpectPrompt(waits, 2*time.Second)
		ExpectMemoryUnder(1, replica)
		Eventually(DegradedOf(policy)).Should(Say("ran over its cost limit"))
	})
})
