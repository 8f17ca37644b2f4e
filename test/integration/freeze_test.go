package integration_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = It("The role for policies is enough to freeze, to renew a freeze that was edited, and to unfreeze", func(ctx context.Context) {
	Running()
	DeferCleanup(func() { Kubectl("delete", "cslp", "--selector", v1alpha1.FreezeLabel) })
	ns := NewNamespace()
	editor, runaway := kubeconfigWith(ctx, ns, "editor", "sluice-policy-editor", true), User(ns, "runaway")

	Sluice("freeze", "--user", "runaway", "--for", "1h", "--reason", "Ask us.", "--kubeconfig", editor)
	var freezes v1alpha1.ClusterRateLimitPolicyList
	Expect(Kube.Client.List(ctx, &freezes)).To(Succeed())
	Expect(freezes.Items).To(HaveLen(1))
	Edit(&freezes.Items[0], `{"spec":{"limit":100,"mode":"Audit"}}`)
	Expect(runaway.Create(ctx)).To(Succeed())

	Sluice("freeze", "--user", "runaway", "--for", "2h", "--kubeconfig", editor)
	Expect(runaway.Create(ctx)).To(And(BeThrottled(), MatchError(ContainSubstring("Ask us."))))

	Sluice("unfreeze", "--user", "runaway", "--kubeconfig", editor)
	Eventually(ctx, runaway.Create).Should(Succeed())
})
