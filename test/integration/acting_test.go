package integration_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("One command", func() {
	var ns string
	BeforeEach(func() {
		Running()
		ns = NewNamespace()
		DeferCleanup(func() {
			Kubectl("delete", "cslp", "--selector", v1alpha1.FreezeLabel)
			Kubectl("delete", "slg", "--all")
		})
	})
	freezes := func() string { return Kubectl("get", "cslp", "--selector", v1alpha1.FreezeLabel, "-o", "name") }
	fails := func(args ...string) error { return ErrorOf(Kube.Run("", Kube.Binary, args...)) }

	It("freezes a writer from its very next write, and the command that it prints undoes that", func(ctx context.Context) {
		runaway := Account(ns, "runaway")
		said := Sluice("freeze", "--serviceaccount", ns+":runaway", "--for", "30m", "--reason", "Ask us.")
		Expect(runaway.Create(ctx)).To(And(BeThrottled(), MatchError(MatchRegexp(`is frozen; the freeze ends at \S+\. Ask us\.`))))
		Expect(User(ns, "dev").Create(ctx)).To(Succeed())
		Expect(said).To(ContainSubstring("which is in 30m"))

		_, undo, _ := strings.Cut(said, "To undo this, run: sluice ")
		Expect(Sluice(strings.Fields(undo)...)).To(ContainSubstring("is over"))
		Expect(runaway.Create(ctx)).To(Succeed())
		Expect(fails(strings.Fields(undo)...)).To(MatchError(ContainSubstring("is not frozen")))
	})

	It("sets a new end to a freeze, which Sluice then deletes, unlike any other expired policy", func(ctx context.Context) {
		other := Submit("", `limit: 1, period: 1h, expiresAt: "2001-01-01T00:00:00Z"`)
		Sluice("freeze", "--group", "Team A", "--for", "1h")
		Sluice("freeze", "--group", "Team A", "--for", "5s")
		Expect(User(ns, "dev", "Team A").Create(ctx)).To(BeThrottled())
		Eventually(freezes).Should(BeEmpty())
		AwaitCondition(other, "Ready", v1alpha1.ReasonExpired)
	})

	DescribeTable("explains a freeze that would do nothing, or harm, and makes none", func(writer, cause string) {
		Expect(fails(append([]string{"freeze", "--for", "1m"}, strings.Fields(writer)...)...)).To(MatchError(ContainSubstring(cause)))
		Expect(freezes()).To(BeEmpty())
	},
		Entry(nil, "--group system:nodes --force", "would do nothing, because the user has a group in protected.groups"),
		Entry(nil, "--serviceaccount sluice-system:sluice --force", "would do nothing"),
		Entry(nil, "--serviceaccount kube-system:coredns", "the cluster may need its writes; add --force"),
		Entry(nil, "--group system:authenticated", "this would freeze you too"),
		Entry(nil, "--user system:serviceaccount:kube-system:job-controller", "no tenant would get new pods"),
	)

	It("freezes a protected service account when it is forced to", func(ctx context.Context) {
		Sluice("freeze", "--serviceaccount", "kube-system:add-on", "--for", "1m", "--force")
		Expect(User("kube-system", "system:serviceaccount:kube-system:add-on").Create(ctx)).To(BeThrottled())
	})

	It("raises a limit and reopens a budget, with only the role for grants", func(ctx context.Context) {
		onCall, dev := kubeconfigWith(ctx, ns, "on-call", "sluice-grant-editor", true), User(ns, "dev")
		policy := Apply("", "limit: 2, period: 24h, per: [Namespace], lockout: UntilReset, "+InNamespace(ns))
		Expect(Admitted(dev, 3)).To(Equal(2))

		Eventually(Lockouts).Should(HaveLen(1))
		Expect(Sluice("reset", "cslp/"+policy.GetName(), "-n", ns, "-n", "other", "--kubeconfig", onCall)).To(ContainSubstring("are refilled and open. It ended 1 lockout."))
		Expect(Admitted(dev, 3)).To(Equal(2))

		said := Sluice("grant", "cslp/"+policy.GetName(), "--user", "dev", "--limit", "5", "--for", "4h", "--kubeconfig", onCall)
		Expect(said).To(And(ContainSubstring("the limit for user dev is 5 per 24h until"), ContainSubstring("kubectl delete slg/")))
		Expect([]int{Admitted(dev, 6), Admitted(User(ns, "other"), 1)}).To(Equal([]int{5, 0}))
	})

	It("that a refusal prints can be pasted into a shell, and ends that writer's lockouts alone", func(ctx context.Context) {
		for _, per := range []string{"[User]", "[User, Namespace]"} {
			Apply("", "limit: 1, period: 24h, lockout: UntilReset, per: "+per+", "+InNamespace(ns))
		}
		Expect(Admitted(User(ns, "bystander"), 2)).To(Equal(1))
		for _, name := range []string{"https://issuer#alice", `Mary O'Neil "Ops"`, "$HOME; $(false) `false` \\ !é"} {
			user := User(ns, name)
			Expect(Admitted(user, 2)).To(Equal(1))
			Eventually(Lockouts).Should(HaveLen(4))
			Expect(PasteGrant(user.Create(ctx))).To(ContainSubstring("It ended 2 lockouts."))
			Expect(Admitted(user, 5)).To(Equal(5))
		}
		Expect(Sluice("grant", "--user", "bystander", "--for", "1h", "--dry-run")).
			To(And(ContainSubstring("It would end 2 lockouts."), ContainSubstring("\n  "+Lockouts()[0].Spec.Policy+": bystander")))
		Expect(Lockouts()).To(HaveEach(HaveField("Spec.User", "bystander")))
	})

	It("warns of a writer that Sluice has not seen, and fails for a grant or a reset that can match nothing", func() {
		policy := Apply("", "limit: 5, period: 1h, per: [User], resourceRules: [{resources: [namespaces]}], subjects: [{kind: User, name: 'al*'}]")
		Must(KubectlAs("alice", "", "create", "namespace", "of-"+ns))
		grant := func(user string) string {
			return Must(Kube.Run("", "bash", "-c", `"$0" grant --user "$1" --for 1m 2>&1`, Kube.Binary, user))
		}
		Expect(grant("alise")).To(ContainSubstring("knows of no write by user alise"))
		Expect(grant("alice")).To(And(Not(ContainSubstring("knows of no write")), ContainSubstring("Under every cluster policy, there is no limit for user alice until")))
		Expect(Kube.Run("", "bash", "-c", `"$0" freeze --user alise --for 1m 2>&1; "$0" unfreeze --user alise`, Kube.Binary)).To(ContainSubstring("knows of no write by user alise"))
		Expect(fails("reset", "cslp/"+policy.GetName(), "-n", ns)).To(MatchError(ContainSubstring("counts only cluster-scoped writes")))
		Expect(fails("grant", "--user", "bob", "--for", "1m")).To(MatchError(ContainSubstring("No cluster policy limits these writes")))
	})

	It("keeps the policy's burst in a grant, unless the new limit is more", func() {
		policy := Apply(ns, "limit: 3, burst: 20, period: 1h")
		Expect(Sluice("grant", "slp/"+policy.GetName(), "-n", ns, "--limit", "5", "--for", "1h", "--dry-run", "-o", "yaml")).To(ContainSubstring("burst: 20"))
	})

	It("changes nothing in a dry run, and prints what kubectl can create", func(ctx context.Context) {
		policy := Apply(ns, "limit: 0, period: 1h")
		grant := []string{"grant", "slp/" + policy.GetName(), "-n", ns, "--limit", "1", "--for", "1h"}
		Expect(Sluice(append(grant, "--dry-run=server")...)).To(HavePrefix("This is a dry run"))
		manifests := Sluice(append(grant, "--dry-run", "-o", "yaml")...) + "---\n" + Sluice("freeze", "--user", "a", "--for", "1h", "--dry-run", "-o", "yaml")
		Expect(freezes() + Kubectl("get", "slg", "-o", "name")).To(BeEmpty())

		Must(Kube.Run(manifests, "kubectl", "create", "-f", "-"))
		Eventually(ctx, User(ns, "dev").Create).WithTimeout(10 * time.Second).Should(Succeed())
		Expect(freezes()).NotTo(BeEmpty())
	})

	It("does not say that it is in force while no Sluice runs", func() {
		KillReplicas()
		Expect(fails("freeze", "--user", "a", "--for", "1m", "--timeout", "1s")).To(MatchError(ContainSubstring("no running Sluice has confirmed it")))
	})
})
