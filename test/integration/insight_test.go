package integration_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("An operator can see", func() {
	var (
		ns      string
		replica *cluster.Replica
	)
	BeforeEach(func() { replica, ns = Running(), NewNamespace() })

	It("whether nobody is throttled only because no policy applies", func() {
		top := func() (string, error) {
			return Kube.Run("", "sh", "-c", `"$@" 2>&1`, "sh", Kube.Binary, "top", "-n", ns)
		}
		Expect(top()).To(HavePrefix("No policy applies here"))
		Apply(ns, "limit: 1, period: 1h")
		Expect(top()).To(HavePrefix("Nobody has been throttled in namespace " + ns))
	})

	It("the refusals apart from what mode Audit let pass, and a burst beside its limit", func(ctx context.Context) {
		policy, dev := Apply(ns, "limit: 30, burst: 10, period: 24h, mode: Audit"), User(ns, "dev")
		Expect(Admitted(dev, 14)).To(Equal(14))
		Edit(policy, `{"spec":{"mode":"Enforce"}}`)
		Expect(Admitted(dev, 2)).To(BeZero())
		Expect(dev.Create(ctx)).To(MatchError(ContainSubstring("dev is over 30 per 24h with a burst of 10;")))
		Eventually(Kubectl).WithArguments("get", "slp", "-n", ns).Should(MatchRegexp(`TokenBucket +30 +10 .* True +7 +3 `))
		Expect(Sluice("top", "-n", ns)).To(MatchRegexp(`^THROTTLED +REFUSED .*\n7 +3 `))
	})

	It("who is throttled, in the status, an Event, the log and top, as plain text", func() {
		const hostile = "a\"\n\x1b[2Jb"
		const shown = `"a\"\n\x1b[2Jb"`
		policy, caller := Apply(ns, "limit: 1, period: 1h"), CallerOf(replica)
		Expect(Flood(caller, 8, func(int) []byte { return cluster.Review(ns, hostile, "") })).To(Equal(1))
		Expect(Admitted(User(ns, "dev"), 2)).To(Equal(1))

		Eventually(StatusOf).WithArguments(policy).Should(And(HaveField("Throttled", int64(8)), HaveField("TopThrottled", HaveExactElements(
			And(HaveField("User", hostile), HaveField("Namespace", ns), HaveField("Count", int64(7))), HaveField("User", "dev")))))
		Eventually(EventsIn).WithArguments(ns).Should(ConsistOf(And(
			HaveField("Type", "Warning"), HaveField("InvolvedObject.UID", policy.GetUID()), HaveField("Message", HavePrefix(shown+" is over")))))
		Expect(strings.Count(replica.Log(), `"Throttling started","policy":"`+KeyOf(policy))).To(Equal(2))
		Expect(replica.Log() + Must(replica.Scrape())).NotTo(ContainSubstring("\x1b"))

		rows := strings.Split(strings.TrimSpace(Sluice("top", "-A")), "\n")
		Expect(rows).To(HaveExactElements(HavePrefix("THROTTLED"), And(HavePrefix("7 "), ContainSubstring(shown)), MatchRegexp(`^1 .* dev +`+ns)))
		Expect(Sluice("top", "--context", "local", "-n", "default", "-o", "json")).To(MatchJSON(`{"items": []}`))

		Expect(Sluice("__complete", "top", "-n", "")).To(ContainSubstring(ns + "\n"))
		Expect(Sluice("__complete", "top", "--context", "")).To(HavePrefix("local\n"))

		By("kubectl's plugin")
		plugins := GinkgoT().TempDir()
		Expect(os.Symlink(Kube.Binary, filepath.Join(plugins, "kubectl-sluice"))).To(Succeed())
		GinkgoT().Setenv("PATH", plugins+":"+os.Getenv("PATH"))
		Expect(Kubectl("sluice", "top", "-n", ns, "-o", "yaml")).To(ContainSubstring("user: dev"))
	})

	It("the last counts of a replica that is stopped", func() {
		replica = Running("drainDelay=0s")
		policy := Apply(ns, "limit: 0, period: 1h")
		Expect(Admitted(User(ns, "dev"), 3)).To(BeZero())
		replica.Terminate()
		Expect(replica.ExitCode()).To(BeZero())
		Expect(StatusOf(policy).Throttled).To(BeEquivalentTo(3))
	})

	It("the policy in the audit log, in every mode", func(ctx context.Context) {
		policy := Apply(ns, "limit: 0, period: 1h")
		for mode, annotation := range map[string]string{"Enforce": "refused", "Warn": "warned", "Audit": "audited"} {
			Edit(policy, `{"spec":{"mode":"`+mode+`"}}`)
			Expect(Passes(User(ns, mode).Create(ctx))).To(Equal(mode != "Enforce"))
			Eventually(AuditEvents).WithArguments(ns).Should(ContainElement(HaveField("Annotations", HaveKeyWithValue("limit.sluice.dev/"+annotation, KeyOf(policy)))))
		}
	})

	It("from an audit log, the refusals that a policy's status counted", func(ctx context.Context) {
		runner := Account(ns, "runner")
		policy := Apply(ns, "mode: Audit, limit: 20, period: 24h, resourceRules: [{resources: [configmaps]}]")

		Expect(Together(8, func(int) int { return Admitted(runner, 6) })).To(Equal(48))
		Expect(Admitted(User(ns, "dev"), 25)).To(Equal(25))
		maps := runner.CoreV1().ConfigMaps(ns)
		Must(maps.Create(ctx, ConfigMap(ns, "twice"), metav1.CreateOptions{}))
		Expect(ErrorOf(maps.Create(ctx, ConfigMap(ns, "twice"), metav1.CreateOptions{}))).To(MatchError(ContainSubstring("already exists")))
		Expect(ErrorOf(maps.Create(ctx, ConfigMap(ns, "In valid"), metav1.CreateOptions{}))).To(MatchError(ContainSubstring("Invalid value")))
		Must(maps.Create(ctx, ConfigMap(ns, "dry"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
		for range 2 { // a create, and then an update
			Must(Kube.Run("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: applied}", "kubectl", "apply", "--server-side", "-n", ns, "-f", "-",
				"--as", "dev", "--as-group", "system:masters"))
		}
		Expect(Kube.Run("", "kubectl", "create", "configmap", "a", "-n", ns, "--as", "dev")).Error().To(MatchError(ContainSubstring("forbidden")))

		const over = 48 + 2 - 20 + 25 + 1 - 20
		Eventually(StatusOf).WithArguments(policy).Should(HaveField("Throttled", int64(over)))
		var report struct{ Policies []struct{ Refused, Peak int } }
		exported := TempFile(Kubectl("get", "slp", "-n", ns, "-o", "yaml"))
		Expect(json.Unmarshal([]byte(Sluice("simulate", "-f", exported, Kube.AuditLog, "-o", "json")), &report)).To(Succeed())
		Expect(report.Policies).To(HaveExactElements(And(HaveField("Refused", over), HaveField("Peak", 50))))
	})

	It("why, by the installation's own protection, and at no cost", func(ctx context.Context) {
		Running("protected.groups={rescue}")
		tenant := Must(Kube.WriteKubeconfig(Must(Kube.AddWriter(ctx, ns, "tenant"))))
		Kubectl("label", "namespace", ns, "tier=tenant")
		tenants := Apply("", "limit: 1, period: 1h, namespaceSelector: {matchLabels: {tier: tenant}}")
		other := Apply(ns, "limit: 1, period: 1h, subjects: [{kind: User, name: other}]")

		Expect(Sluice("explain", "--as", "dev", "create", "cm", "-n", ns)).To(And(
			MatchRegexp(KeyOf(tenants)+` +Enforce +yes +spec.limit +TokenBucket 1 per 1h +dev in namespace `+ns),
			MatchRegexp(KeyOf(other)+` +Enforce +no +spec.subjects`)))
		Expect(Sluice("explain", "--as", "dev", "--as-group", "rescue", "create", "pods", "-n", ns)).To(ContainSubstring("protected.groups"))
		Expect(Sluice("explain", "update", "deploy/scale")).To(HavePrefix("UPDATE deployments.apps/scale in namespace default by admin"))
		Expect(Sluice("explain", "create", "nodes")).To(ContainSubstring("(cluster-scoped)"))
		Expect(Kube.Run("", Kube.Binary, "explain", "create", "podz")).Error().To(MatchError(ContainSubstring(`exit status 1: error: the cluster has no resource "podz"`)))

		By("as a tenant, who may read less")
		Expect(Sluice("explain", "--kubeconfig", tenant, "create", "pods", "-n", ns)).To(ContainSubstring(KeyOf(other)))
		Expect(Admitted(User(ns, "dev"), 2)).To(Equal(1))
	})
})
