package e2e_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/test/internal/cluster"
	. "sluice.dev/sluice/test/internal/harness"
)

var _ = It("One tenant's questions from 250 connections get few answers, and let no banned write through", Serial, func(ctx context.Context) {
	replica, tenant, other := Running(), NewNamespace(), NewNamespace()
	Apply("", "limit: 100, period: 1h, subjects: [{kind: User, name: 'user-*'}]")
	Apply(other, "limit: 0, period: 1h, subjects: [{kind: User, name: banned}]")
	const budgets = 8000
	Expect(Flood(CallerOf(replica), budgets, func(i int) []byte { return cluster.Review(tenant, fmt.Sprint("user-", i), "") })).To(Equal(budgets))

	question := ConfigMap(tenant, "question")
	question.Labels, question.Annotations = map[string]string{live.Key: "true"}, map[string]string{live.Key: "{}"}
	asker, banned := Account(tenant, "asker"), User(other, "banned")
	var answered, tried atomic.Int64
	began := time.Now()
	const connections, questionsEach = 250, 8
	passed := Together(connections, func(i int) (passed int) {
		for range questionsEach {
			result := asker.CoreV1().RESTClient().Post().Namespace(tenant).Resource("configmaps").Param("dryRun", metav1.DryRunAll).
				WarningHandlerWithContext(rest.NoWarnings{}).Body(question.DeepCopy()).Do(ctx)
			for _, warning := range result.Warnings() {
				if page := Must(live.Unpack(warning.Text)); page != nil && len(page.Budgets) > 0 {
					answered.Add(1)
				}
			}
			if i%25 == 0 {
				tried.Add(1)
				passed += Admitted(banned, 1)
			}
		}
		return passed
	})
	took := time.Since(began)
	AddReportEntry(fmt.Sprintf("%d of %d questions were answered in %v", answered.Load(), connections*questionsEach, took.Round(time.Second)))
	Expect(passed).To(BeZero(), "of %d banned writes", tried.Load())
	Expect(answered.Load()).To(And(BeNumerically(">", 0), BeNumerically("<=", 50+10*took.Seconds())))
	Expect(Sluice("top", "--usage", "-n", other)).To(ContainSubstring("banned"))
})
