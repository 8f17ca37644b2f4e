// The specs here run the whole server in the test's own process, where the race
// detector sees it, behind a real API server. The server has the chart's arguments
// and rights, short intervals, and a clock that a spec can step forward.
//
// Each Ginkgo process starts one cluster, which its specs share. Specs that keep the
// processor busy are Serial, so that they starve no others.
package integration_test

import (
	"log"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	"k8s.io/klog/v2"

	. "sluice.dev/sluice/test/internal/harness"
)

func TestIntegration(t *testing.T) {
	// Some libraries log through these, whichever replica they work for.
	klog.SetLogger(GinkgoLogr)
	log.SetOutput(GinkgoWriter)
	RunSuite(t, "Integration")
}

var _ = BeforeSuite(func() {
	StartCluster()
	Kube.Launch = launch
	Kube.Values = append(Kube.Values, webhookTimeout)
})

var _ = JustAfterEach(ShowLogsOnFailure)
