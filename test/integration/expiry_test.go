package integration_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = Describe("A ban with expiresAt", func() {
	It("says when it ends and whom to ask, ends on the second, and leaves the registration", func(ctx context.Context) {
		replica, dev := Running(), User(NewNamespace(), "importer")
		end := time.Now().Add(5 * time.Second).Truncate(time.Second)
		policy := Apply(dev.Namespace, "limit: 0, period: 1h, message: Ask the platform team., "+ExpiringAt(end))
		Expect(dev.Create(ctx)).To(MatchError(HaveSuffix("the policy ends at " + end.UTC().Format(time.RFC3339) + ". Ask the platform team.")))
		Expect(Configuration().Webhooks[0].Rules).NotTo(BeEmpty())
		readySeries := fmt.Sprintf("sluice_policy_ready{policy=%q}", KeyOf(policy))
		Expect(replica.Scrape()).To(ContainSubstring(readySeries))

		Eventually(ctx, dev.Create).WithTimeout(10 * time.Second).Should(Succeed())
		Expect(time.Now()).To(BeTemporally("~", end.Add(500*time.Millisecond), 500*time.Millisecond))
		Eventually(ConditionOf(policy, v1alpha1.ConditionReady)).Should(And(
			HaveField("Status", metav1.ConditionFalse), HaveField("Reason", v1alpha1.ReasonExpired)))
		Eventually(Configuration).Should(HaveField("Webhooks", ContainElement(And(HaveField("Name", "limit.sluice.dev"), HaveField("Rules", BeEmpty())))))
		Expect(replica.Scrape()).NotTo(ContainSubstring(readySeries))

		By("coming back when its time is put off")
		Edit(policy, `{"spec":{"expiresAt":"2040-01-01T00:00:00Z"}}`)
		Expect(dev.Create(ctx)).To(BeThrottled())
	})
})
