package integration_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The etcd of these clusters", func() {
	// Under etcd 3.4 the API server reports -1 for a resource that nobody writes.
	It("is new enough for the API server to report object counts", func() {
		const builtIn = 2
		Eventually(APIServerMetric).WithArguments("apiserver_storage_objects", "priorityclasses.scheduling.k8s.io").
			WithTimeout(time.Minute).WithPolling(time.Second).Should(BeEquivalentTo(builtIn))
	})
})
