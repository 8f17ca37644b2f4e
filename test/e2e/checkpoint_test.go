package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("The checkpoint", func() {
	It("outlives a SIGTERM and Helm's upgrade, and goes with the release", func() {
		ns := NewNamespace()
		installWithHelm("helm", NoDrain, FailClosed)
		first, policy, dev := Start(1)[0], Apply(ns, "limit: 10, period: 24h"), User(ns, "dev")
		Expect(Admitted(dev, 6)).To(Equal(6))
		Terminate(first)
		HelmInstall("helm", NoDrain, FailClosed)
		next := StartSuccessor(policy)
		Expect(Admitted(dev, 6)).To(Equal(4))

		By("uninstalling under a running replica")
		HelmUninstall("helm")
		Terminate(next)
		Expect(ErrorOf(CheckpointSecret())).To(MatchError(apierrors.IsNotFound, "not found"))
	})
})
