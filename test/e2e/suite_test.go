// The specs here need Helm, or a Sluice that is a process of its own: to signal it,
// to freeze it or to measure its memory. They run the real binary with its real
// intervals. Each Ginkgo process starts one cluster, which its specs share. Specs
// that keep the processor busy are Serial, so that they starve no others.
package e2e_test

import (
	"syscall"
	"testing"

	. "github.com/onsi/ginkgo/v2"

	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

func TestEndToEnd(t *testing.T) { RunSuite(t, "End to end") }

var _ = BeforeSuite(StartCluster)

var _ = JustAfterEach(ShowLogsOnFailure)

// installWithHelm is HelmInstall for a release that lasts for the spec.
func installWithHelm(helm string, values ...string) {
	GinkgoHelper()
	DeferCleanup(func() {
		KillReplicas()
		HelmUninstall("helm")
	})
	HelmInstall(helm, values...)
}

// whileFrozen runs a function while a replica takes connections and answers nothing.
func whileFrozen(replica *cluster.Replica, run func()) {
	replica.Signal(syscall.SIGSTOP)
	defer replica.Signal(syscall.SIGCONT)
	run()
}
