package integration_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("Sluice's own kinds", func() {
	var ns string
	BeforeEach(func() { ns = NewNamespace() })

	It("cannot be rewritten by a frozen account with sluice-policy-editor", func(ctx context.Context) {
		Running()
		editor, own := kubeconfigWith(ctx, ns, "editor", "sluice-policy-editor", false), Apply(ns, "limit: 100, period: 1h")
		asEditor := func(args ...string) error {
			return ErrorOf(Kube.Run("", "kubectl", append(args, "--kubeconfig", editor, "-n", ns)...))
		}
		rewrite := func(letter string) error {
			patch := TempFile(fmt.Sprintf(`{"metadata": {"annotations": {"large": %q}}}`, strings.Repeat(letter, 250_000)))
			return asEditor("patch", "slp", own.GetName(), "--type", "merge", "--patch-file", patch)
		}
		Expect(rewrite("a")).To(Succeed())

		Sluice("freeze", "--serviceaccount", ns+":editor", "--for", "30m")
		DeferCleanup(func() { Sluice("unfreeze", "--serviceaccount", ns+":editor") })
		Expect(rewrite("b")).To(MatchError(ContainSubstring("denied the request: ClusterRateLimitPolicy freeze-")))
		Expect(asEditor("delete", "slp", own.GetName())).To(Succeed())
	})

	DescribeTable("can be mended and deleted by an administrator who is banned", func(before func()) {
		Running(FailClosed)
		tenants := Apply(ns, "limit: 0, period: 1h, "+EveryWrite)
		ban := Apply("", "limit: 0, period: 1h, subjects: [{kind: User, name: banned-admin}], "+EveryWrite)
		before()

		asAdmin := func(args ...string) error {
			return ErrorOf(Kube.Run("", "kubectl", append(args, "--as", "banned-admin", "--as-group", "system:masters")...))
		}
		Expect(asAdmin("create", "configmap", "other", "-n", ns)).To(MatchError(ContainSubstring("limit.sluice.dev")))
		Expect(asAdmin("delete", "slp", tenants.GetName(), "-n", ns)).To(Succeed())
		Expect(asAdmin("patch", "cslp", ban.GetName(), "--type", "merge", "--patch", `{"spec": {"message": "Mended."}}`)).To(Succeed())
		Expect(asAdmin("delete", "cslp", ban.GetName())).To(Succeed())
	},
		Entry("while Sluice runs", func() {}),
		Entry("while Sluice is down and fails closed", KillReplicas),
	)
})
