package e2e_test

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "sluice.dev/sluice/test/internal/harness"
)

var _ = It("Memory stays far under the chart's limit with 23 namespaces of 120,000 labels each", Serial, func(ctx context.Context) {
	if runtime.GOOS != "linux" {
		Skip("reading a process's memory needs Linux")
	}
	replica := Running()
	Apply("", "limit: 0, period: 1h, namespaceSelector: {matchLabels: {padded-tier: banned}}")

	padded := map[string]string{"padded-tier": "banned"}
	for i := range int64(120_000) {
		padded[strconv.FormatInt(i, 36)] = ""
	}
	var last string
	for range 23 {
		namespace := Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "padded-"}})
		DeferCleanup(Patch, namespace.DeepCopy(), `{"metadata":{"labels":null}}`)
		// This resets the managed fields, because the API server takes many seconds to track that many labels.
		namespace.Labels, namespace.ManagedFields = maps.Clone(padded), []metav1.ManagedFieldsEntry{{}}
		Expect(Kube.Client.Update(ctx, namespace)).To(Succeed())
		last = namespace.Name
	}

	expectExactAndSmall := func(pod string) {
		GinkgoHelper()
		Eventually(ctx, User(last, "dev").Create).WithTimeout(30 * time.Second).Should(BeThrottled())
		peak := Must(replica.PeakMemory())
		AddReportEntry(fmt.Sprintf("peak memory of %s: %d MiB", pod, peak>>20))
		Expect(peak).To(BeNumerically("<", replica.MemoryLimit*2/3), pod)
	}
	expectExactAndSmall("the running pod")
	// Without this feature, a replica lists as it must on an API server that cannot stream a list.
	for _, streams := range []string{"true", "false"} {
		KillReplicas()
		GinkgoT().Setenv("KUBE_FEATURE_WatchListClient", streams)
		replica = StartEnforcing(1)
		expectExactAndSmall("the next pod, with WatchListClient=" + streams)
	}
})
