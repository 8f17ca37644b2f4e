package upgrade_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/registration"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// documentedRollbackCommands returns the commands that the upgrade notes give to run before and after a rollback.
func documentedRollbackCommands() (before, after string) {
	GinkgoHelper()
	notes := string(Must(os.ReadFile(filepath.Join(Kube.Root, "docs/upgrading.md"))))
	found := regexp.MustCompile("(?s)## Rolling back.*?```sh\n(.*?)```.*?```sh\n(.*?)```").FindStringSubmatch(notes)
	Expect(found).To(HaveLen(3))
	return found[2], found[1]
}

// rollBack returns to the first revision of the Helm release.
func rollBack() {
	GinkgoHelper()
	Must(Kube.Run("", "helm", "rollback", cluster.Release, "1", "--namespace", cluster.Namespace))
	Expect(Kube.RouteService()).To(Succeed())
}

var _ = Describe("A rollback", func() {
	It("to 0.2.0 loses no policy, count, CA, budget, lockout or grant", func(ctx context.Context) {
		release := installRelease("helm", "0.2.0", FailClosed)
		upgradeChart("helm")
		current := Start(1)[0]
		checks := []func(){spendBudgets(ctx), spendBytes(ctx), spendGrants(ctx), lockOut(ctx), countRefusals()}
		awaitCheckpoint()
		secrets := NewNamespace()
		StoreOld(cluster.Manifests(2, cluster.SecretManifest, "old", secrets))
		Apply("", "limit: 1, period: 24h, lockout: UntilReset, resourceRules: [{resources: [secrets], operations: [DELETE]}], "+InNamespace(secrets))
		deleteSecrets := func() error { return ErrorOf(KubectlAs("alice", "", "delete", "secrets", "--all", "-n", secrets)) }
		Expect(deleteSecrets()).To(MatchError(ContainSubstring("the budget is shut")))
		Eventually(WebhookEntries).Should(ContainElement(registration.LockoutWebhook))
		checkObjects := noteObjects(ctx, current)

		rollBack()
		old := startRelease(ctx, release)
		Terminate(current)
		_, after := documentedRollbackCommands()
		Must(Kube.Run("", "bash", "-e", "-c", after))
		awaitEnforcing(ctx, old)
		Expect(WebhookEntries()).NotTo(ContainElement(registration.LockoutWebhook), "the release would never remove it")

		checkObjects()
		for _, check := range checks {
			check()
		}
		Eventually(deleteSecrets).Should(MatchError(ContainSubstring("the budget is shut")))
	})

	It("to 0.1.0 refuses nothing by a policy that the release would misread, after the documented commands", func(ctx context.Context) {
		release := installRelease("helm", "0.1.0", FailClosed)
		upgradeChart("helm")
		Start(1)

		// Today each of these admits three small creates by its user. The release would refuse some.
		ns := NewNamespace()
		var misread []client.Object
		var writers []*cluster.Writer
		for i, p := range []struct{ namespace, spec string }{
			{ns, "limit: 1, unit: MiB"},
			{ns, "limit: 0, " + ExpiringAt(time.Now().Add(-time.Hour))},
			{ns, "limit: 0, enforceWhen: {storageAbove: 6Gi}"},
			{"", `limit: 0, matchConditions: [{name: never, expression: "false"}]`},
			{"", `limit: 3, per: ["ObjectLabel:app"]`},
			{"", "limit: 3, lockout: UntilReset"},
			{"", "limit: 1, unit: Losses"},
			{"", `limit: 3, includeProtected: true, resourceRules: [{resources: [configmaps]}]`},
		} {
			name := fmt.Sprint("dev-", i)
			misread = append(misread, Submit(p.namespace, "period: 1h, subjects: [{kind: User, name: "+name+"}], "+p.spec))
			writers = append(writers, User(ns, name))
		}
		plain := Apply(ns, "limit: 2, unit: Requests, period: 1h, message: Mind the lockout., subjects: [{kind: User, name: plain}]")
		Grant(plain, "subjects: [{kind: User, name: plain}], limit: 100, "+ForAnHour())
		Eventually(WebhookEntries).Should(ContainElement("protected.sluice.dev"))
		for _, w := range writers {
			Expect(Admitted(w, 3)).To(Equal(3))
		}

		By("running the first command")
		before, after := documentedRollbackCommands()
		Must(Kube.Run("", "bash", "-o", "pipefail", "-c", before))
		for _, policy := range misread {
			StatusOf(policy)
			Expect(policy).To(HaveField("Spec.Mode", v1alpha1.ModeAudit))
		}

		By("rolling back the chart and the binary, and running the second command")
		KillReplicas()
		rollBack()
		Must(Kube.Run("", "bash", "-c", after))
		Expect(WebhookEntries()).To(ConsistOf("limit.sluice.dev", "probe.sluice.dev"), "the release would never remove another entry")
		old := startRelease(ctx, release)
		Eventually(old.Metric).WithArguments("sluice_policy_ready", KeyOf(plain)).Should(BeEquivalentTo(1))
		for _, w := range writers {
			Expect(Admitted(w, 5)).To(Equal(5))
		}
		Expect(Admitted(User(ns, "plain"), 5)).To(Equal(2))
		for _, policy := range misread[:4] {
			Expect(old.Metric("sluice_decisions_total", KeyOf(policy), "audited")).
				To(BeNumerically(">", 0), "without the command, the release would have refused these")
		}
	})
})
