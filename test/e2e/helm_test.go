package e2e_test

import (
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/testkit/testproc"
	. "sluice.dev/sluice/test/internal/harness"
)

// A tenantRelease is a release of testdata/configmaps, as one Helm program sees it.
type tenantRelease struct {
	helm, namespace string
}

func (r tenantRelease) run(command string, args ...string) error {
	return ErrorOf(Kube.Run("", r.helm, append([]string{command, "app", "--namespace", r.namespace}, args...)...))
}

func (r tenantRelease) install(values string) error {
	return r.run("install", "test/e2e/testdata/configmaps", "--set", values)
}

func (r tenantRelease) upgrade(values string) error {
	return r.run("upgrade", "test/e2e/testdata/configmaps", "--set", values)
}

func (r tenantRelease) status() string {
	GinkgoHelper()
	var release struct{ Info struct{ Status string } }
	Expect(json.Unmarshal([]byte(Must(Kube.Run("", r.helm, "status", "app", "--namespace", r.namespace, "-o", "json"))), &release)).To(Succeed())
	return release.Info.Status
}

// text returns what the first ConfigMap holds.
func (r tenantRelease) text() string {
	GinkgoHelper()
	return Kubectl("get", "configmap", "written-0", "-n", r.namespace, "-o", "jsonpath={.data.text}")
}

var _ = DescribeTableSubtree("A tenant's release", func(helm string) {
	const twentyAnHour = `limit: 20, period: 1h, resourceRules: [{resources: ["*"], operations: [CREATE, UPDATE, DELETE]}]`
	var release tenantRelease
	BeforeEach(func() {
		testproc.Require(helm)
		Running()
		release = tenantRelease{helm, NewNamespace()}
	})

	// failsCleanly runs a command that needs more than its budget.
	failsCleanly := func(command func() error) {
		GinkgoHelper()
		policy := Apply(release.namespace, twentyAnHour)
		Expect(command()).To(MatchError(ContainSubstring("is over 20 per 1h")))
		Expect(release.status()).To(Equal("failed"))

		Remove(policy)
		Expect(release.upgrade("text=last")).To(Succeed())
		Expect(release.status()).To(Equal("deployed"))
		Expect(release.text()).To(Equal("last"))
		Expect(Stored(release.namespace)).To(Equal(40))
	}

	It("is failed, and can be upgraded, after an install runs out of budget", func() {
		failsCleanly(func() error { return release.install("text=first") })
	})

	It("is failed, and can be upgraded, after an upgrade runs out of budget", func() {
		Expect(release.install("text=first")).To(Succeed())
		failsCleanly(func() error { return release.upgrade("text=second") })
	})

	It("is failed, and can be upgraded, after a rollback runs out of budget", func() {
		Expect(release.install("text=first")).To(Succeed())
		Expect(release.upgrade("text=second")).To(Succeed())
		failsCleanly(func() error { return release.run("rollback", "1") })
	})

	It("is deployed after an install that takes the last of the budget", func() {
		Apply(release.namespace, twentyAnHour)
		Expect(release.install("count=19")).To(Succeed())
		Expect(release.status()).To(Equal("deployed"))
		Expect(Admitted(User(release.namespace, "admin"), 1)).To(BeZero())
	})

	It("is left pending by Helm when a rollback's hook is refused, until another rollback", func() {
		const hooked = "count=1,rollbackHook=true,"
		Expect(release.install(hooked + "text=first")).To(Succeed())
		Expect(release.upgrade(hooked + "text=second")).To(Succeed())
		policy := Apply(release.namespace, "limit: 0, period: 1h, resourceRules: [{resources: [configmaps], operations: [CREATE]}]")
		refuseHook := func(revision string) {
			GinkgoHelper()
			Expect(release.run("rollback", revision)).To(MatchError(ContainSubstring("is over 0 per 1h")))
			Expect(release.status()).To(Equal("pending-rollback"))
			Expect(release.upgrade(hooked + "text=third")).To(MatchError(ContainSubstring("another operation")))
		}

		By("recovering with --no-hooks")
		refuseHook("1")
		Expect(release.run("rollback", "1", "--no-hooks")).To(Succeed())
		Expect([]string{release.status(), release.text()}).To(Equal([]string{"deployed", "first"}))

		By("recovering once the budget has room")
		refuseHook("2")
		Edit(policy, `{"spec":{"limit":1}}`)
		Expect(release.run("rollback", "2")).To(Succeed())
		Expect([]string{release.status(), release.text()}).To(Equal([]string{"deployed", "second"}))
	})
}, Entry("under Helm 3", "helm3"), Entry("under Helm 4", "helm"))

var _ = Describe("Helm 4", func() {
	It("installs 40 objects in parallel at 60 a minute, in about 30s", func() {
		Running()
		release := tenantRelease{"helm", NewNamespace()}
		Apply(release.namespace, "limit: 60, period: 1m, burst: 10")
		began := time.Now()
		err := release.install("count=40")
		took, made := time.Since(began), Stored(release.namespace)
		AddReportEntry(fmt.Sprintf("%d objects after %v", made, took.Round(100*time.Millisecond)))
		Expect(err).NotTo(HaveOccurred())
		Expect(made).To(Equal(40))
		Expect(took).To(And(BeNumerically(">=", 30*time.Second), BeNumerically("<", 45*time.Second)))
	})
})
