package integration_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

// screenOf returns the output of sluice status, which must always fit.
func screenOf(args ...string) string {
	GinkgoHelper()
	screen := Sluice(append([]string{"status"}, args...)...)
	Expect(screen).To(fitAScreen(39, 80))
	return screen
}

// runNext pastes the command with which a screen ends into a real shell.
func runNext(screen string) string {
	GinkgoHelper()
	_, command, _ := strings.Cut(screen, "Next, run:\n")
	return Must(Kube.Run("", "env", "PATH="+filepath.Dir(Kube.Binary)+":"+os.Getenv("PATH"), "bash", "-c", command))
}

var _ = Describe("sluice status", func() {
	It("names who fills which namespace with what, and the time left, and its next command stops that", func(ctx context.Context) {
		UseOwnCluster(2 << 30) // whose growth no other spec has a part in
		Kube.Launch = launch
		ns, replica := NewNamespace(), Running()
		ApplyGuard("")
		Eventually(screenOf).Should(And(HavePrefix("Sluice is enforcing.\n"), ContainSubstring("etcd has room"), HaveSuffix("sluice report --file report.html\n")))

		ci := NewNamespace()
		filler := Account(ci, "filler")
		Kubectl("create", "rolebinding", "filler", "-n", ns, "--clusterrole=cluster-admin", "--serviceaccount="+ci+":filler")
		fill := func() error {
			return ErrorOf(filler.CoreV1().Secrets(ns).Create(ctx, &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{GenerateName: "leak-"}, Data: map[string][]byte{"state": make([]byte, 300_000)},
			}, metav1.CreateOptions{}))
		}
		Eventually(fill).MustPassRepeatedly(20).Should(Succeed())
		Expect(Admitted(User(ns, "dev"), 30)).To(Equal(30))
		clock.Step(2 * time.Minute)

		var screen string
		Eventually(func() string { screen = screenOf(); return screen }).WithPolling(500 * time.Millisecond).Should(HavePrefix("etcd is filling"))
		Expect(screen).To(And(MatchRegexp(`it would be full in \d+[hm]`), MatchRegexp(`ADDED\n +`+ci+`:filler +`+ns+` +secrets +20 +7\.\d MiB\n`)))
		Expect(runNext(screen)).To(ContainSubstring("refuses the writes of service account " + ci + ":filler"))
		Expect(fill()).To(MatchError(ContainSubstring("is frozen")))
		Expect(screenOf()).To(And(ContainSubstring("1 freeze is in force"), ContainSubstring("Sluice has refused 1 write"), Not(ContainSubstring("sluice freeze"))))

		By("stopping Sluice, and starting it again")
		Terminate(replica)
		Expect(screenOf()).To(And(HavePrefix("Sluice does not answer"), ContainSubstring(ci+":filler"), HaveSuffix("kubectl get pods -n sluice-system\n")))
		Start(1)
		Eventually(reportPage).Should(And(ContainSubstring(":filler stored 7."), ContainSubstring("mostly secrets in namespace "+ns),
			ContainSubstring("1 write. The most"), Not(ContainSubstring("only what Sluice has saved"))))
	})

	It("puts lockouts first, stays on its screen however much there is, and keeps what users have typed as text", func() {
		const hostile = "a\"\n\x1b[2Jb"
		ns, replica := NewNamespace(), Running()
		policy := Apply("", "limit: 1, period: 1h, lockout: UntilReset, "+InNamespace(ns))
		for i := range 7 {
			Flood(CallerOf(replica), 3, func(int) []byte { return cluster.Review(ns, fmt.Sprint(hostile, i, strings.Repeat("名", 60)), "") })
			Grant(policy, fmt.Sprintf(`subjects: [{kind: User, name: user-%d}], limit: 9, reason: "\e[2J<b>", `, i)+ForAnHour())
		}
		Eventually(screenOf).Should(And(HavePrefix("7 budgets are locked out.\n"), ContainSubstring(`"a\"\n\x1b[2Jb`), ContainSubstring("7 grants are in force"),
			ContainSubstring("kubectl describe sll")))
		Expect(runNext(screenOf())).To(ContainSubstring("RateLimitLockout"))
		Expect(Sluice("status", "-o", "json")).To(And(MatchRegexp(`"next": "kubectl describe sll `), ContainSubstring(`"answers": true`), Not(ContainSubstring("\x1b"))))
	})

	It("shows a tenant with edit its namespace and nothing of another, and a viewer everything", func(ctx context.Context) {
		testproc.Require("kube-controller-manager") // which aggregates the role
		Running()
		ns, rival := NewNamespace(), NewNamespace()
		tenant, viewer := kubeconfigWith(ctx, ns, "tenant", "edit", false), kubeconfigWith(ctx, ns, "viewer", "sluice-viewer", true)
		policy := Apply("", "limit: 2, period: 1h, lockout: UntilReset, namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: ["+ns+", "+rival+"]}]}")
		Grant(policy, "subjects: [{kind: User, name: secret-friend}], limit: 9, "+ForAnHour())
		Expect(Admitted(User(rival, "secret-rival"), 5) + Admitted(User(ns, "dev"), 3)).To(Equal(4))

		as := []string{"--kubeconfig", tenant, "-n", ns}
		screen := Sluice(append([]string{"status"}, as...)...)
		Expect(screen).To(And(HavePrefix("1 budget is locked out."), ContainSubstring("Sluice has refused 1 write "), MatchRegexp(`dev +`+ns+` +configmaps +2 `)))
		Expect(screen + Sluice(append([]string{"status", "-o", "json"}, as...)...) + runNext(screen) + Sluice(append([]string{"top", "--usage", "--by", "writer,namespace"}, as...)...)).
			NotTo(MatchRegexp("secret-|" + rival))
		for _, wider := range []string{"status -A", "status -n " + rival, "top --usage --by writer -A", "report --file -"} {
			Expect(Kube.Run("", Kube.Binary, append(strings.Fields(wider), "--kubeconfig", tenant)...)).Error().To(MatchError(ContainSubstring("forbidden")), wider)
		}

		Expect(Kube.Run("", Kube.Binary, "status", "-n", "no-such")).Error().To(MatchError(ContainSubstring("not found")))
		Sluice("freeze", "--user", "dev", "--for", "1h")
		DeferCleanup(func() { Kubectl("delete", "cslp", "-l", "sluice.dev/freeze") })
		Expect(screenOf("-n", ns)).To(And(ContainSubstring("1 freeze is in force"), Not(ContainSubstring("secret-"))))

		for _, command := range []string{"status", "status -n " + rival, "top --usage -A", "top --usage --by writer -n " + rival, "report --file -", "recommend"} {
			Expect(Sluice(append(strings.Fields(command), "--kubeconfig", viewer)...)).To(ContainSubstring("secret-rival"), command)
		}
		By("trying what the viewer's only write can do")
		eviction := func(name string) error {
			return ErrorOf(Kube.Run(`{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"`+name+`"}}`,
				"kubectl", "create", "--kubeconfig", viewer, "--raw", "/api/v1/namespaces/"+ns+"/pods/"+name+"/eviction", "-f", "-"))
		}
		Expect(eviction("web")).To(MatchError(ContainSubstring("forbidden")))
		Expect(eviction("sluice:question")).To(MatchError(ContainSubstring("not found")))
		Expect(Kube.Run("", "kubectl", "run", "sluice:question", "--image=none", "-n", ns)).Error().To(MatchError(ContainSubstring("metadata.name: Invalid")))
	})
})
