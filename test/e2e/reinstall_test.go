package e2e_test

import (
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("Reinstalling over the kept CRDs", func() {
	// The CRDs go too, so that no other spec finds them owned by another release.
	removeInstallation := func() {
		KillReplicas()
		HelmUninstall("helm")
		Kubectl("delete", "--ignore-not-found", "-f", "config/crd")
	}
	BeforeEach(func() {
		removeInstallation()
		DeferCleanup(removeInstallation)
	})
	storedPolicies := func() string {
		return Kubectl("get", "slp,cslp", "-A", "-o", `jsonpath={range .items[*]}{.metadata.uid} {.spec}{"\n"}{end}`)
	}

	DescribeTable("keeps and enforces the policies, with the manual's flags", func(formerHelm, helm, formerRelease string, otherNamespace bool) {
		testproc.Require(formerHelm, helm)
		formerNamespace := cluster.Namespace
		if otherNamespace {
			formerNamespace = NewNamespace()
		}

		By("installing, making policies, and uninstalling")
		uninstallFormer := func() {
			Must(Kube.Run("", formerHelm, "uninstall", formerRelease, "--namespace", formerNamespace, "--ignore-not-found"))
		}
		DeferCleanup(uninstallFormer)
		Must(Kube.Run("", formerHelm, "install", formerRelease, Kube.Chart, "--namespace", formerNamespace, "--create-namespace"))
		Kubectl("wait", "-f", "config/crd", "--for=condition=Established")
		first, second := NewNamespace(), NewNamespace()
		namespaced, clusterWide := Submit(first, "limit: 2, period: 1h"), Submit("", "limit: 3, period: 1h, "+InNamespace(second))
		policies := storedPolicies()
		uninstallFormer()

		By("installing again")
		args := slices.Concat([]string{"install", "--create-namespace"}, Kube.ChartArgs())
		Expect(Kube.Run("", helm, args...)).Error().To(MatchError(ContainSubstring("invalid ownership metadata")))
		Must(Kube.Run("", helm, append(args, "--take-ownership")...))

		By("upgrading with no flag, as the CRDs now belong to the new release")
		HelmInstall(helm)
		Expect(strings.Fields(Kubectl("get", "-f", "config/crd", "-o", `jsonpath={.items[*].metadata.labels.app\.kubernetes\.io/instance}`))).
			To(And(HaveLen(len(Must(filepath.Glob(filepath.Join(Kube.Root, "config/crd/*.yaml"))))), HaveEach(cluster.Release)))

		Start(1)
		AwaitReady(namespaced)
		AwaitReady(clusterWide)
		Expect(storedPolicies()).To(Equal(policies))
		Expect(Admitted(User(first, "dev"), 5)).To(Equal(2))
		Expect(Admitted(User(second, "dev"), 5)).To(Equal(3))
	},
		Entry("under another name, with Helm 3", "helm3", "helm3", "former", false),
		Entry("under another name, with Helm 4", "helm", "helm", "former", false),
		Entry("in another namespace, with Helm 3", "helm3", "helm3", cluster.Release, true),
		Entry("in another namespace, with Helm 4", "helm", "helm", cluster.Release, true),
		Entry("with Helm 4 after Helm 3", "helm3", "helm", "former", true),
	)
})
