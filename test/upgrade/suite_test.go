// The specs here install real releases from git history, and upgrade them to the work
// tree or roll back to them. Each spec has a cluster of its own, because an API server
// remembers every call that a webhook has left unanswered.
package upgrade_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

func TestUpgrade(t *testing.T) { RunSuite(t, "Upgrade") }

var _ = BeforeEach(func() {
	StartCluster()
	DeferCleanup(KillReplicas)
})

var _ = JustAfterEach(ShowLogsOnFailure)

// installRelease installs the chart of a release. It starts no replica.
func installRelease(helm, version string, values ...string) cluster.Version {
	GinkgoHelper()
	release := Must(Kube.Released(version))
	Expect(Kube.InstallChart(helm, release.Chart, append([]string{NoDrain}, values...)...)).To(Succeed())
	awaitCRDs()
	return release
}

// startRelease starts one replica of a release, and makes it the only endpoint.
func startRelease(ctx context.Context, release cluster.Version) *cluster.Replica {
	GinkgoHelper()
	replicas, err := Kube.StartReplicasOf(ctx, release.Binary, 1)
	Kube.Replicas = append(Kube.Replicas, replicas...)
	Expect(err).NotTo(HaveOccurred())
	return replicas[0]
}

// helmUpgrade runs helm upgrade with the work tree's chart.
func helmUpgrade(helm string, flags ...string) error {
	return ErrorOf(Kube.Run("", helm, append([]string{"upgrade", cluster.Release, Kube.Chart, "--namespace", cluster.Namespace}, flags...)...))
}

// upgradeChart takes the documented step. It leaves the replicas as they are.
func upgradeChart(helm string) {
	GinkgoHelper()
	Expect(helmUpgrade(helm, "--reset-then-reuse-values")).To(Succeed())
	Expect(Kube.RouteService()).To(Succeed())
	awaitCRDs()
}

func awaitCRDs() {
	GinkgoHelper()
	Kubectl("wait", "crd", "--all", "--for=condition=Established")
}
