package report

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/storetest"
)

func TestReport(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Report")
}

var _ = Describe("The answer on a cluster whose etcd is a quarter full", func() {
	const inUse = "About 32 MiB of its 128 MiB is in use, which is 25%."
	var s *source
	BeforeEach(func() {
		now := storetest.Start()
		status := &v1alpha1.PolicyStatus{Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}}}
		s = &source{now: now, isLive: true, guard: &cli.StoredGuard{
			Stored:  cli.Stored{Policy: policytest.CompileGuard("mode: Enforce"), Status: status},
			Figures: v1alpha1.StorageFigures{State: v1alpha1.StorageOpen, ReadTime: &metav1.Time{Time: now}, Used: "32Mi", Quota: "128Mi"},
		}}
	})

	It("calls it safe under an enforced guard, and says if the quota is only assumed", func() {
		Expect(s.isSafe()).To(And(HaveField("Tone", good), HaveField("Text", And(HavePrefix("Yes. "+inUse), HaveSuffix("in time.")))))
		s.guard.Figures.QuotaSource = storageguard.SourceAssumed
		Expect(s.isSafe().Text).To(HaveSuffix("The quota is only assumed."))
	})

	DescribeTable("does not call it safe", func(change func(), begins string) {
		change()
		Expect(s.isSafe()).To(And(HaveField("Tone", bad), HaveField("Text", HavePrefix(begins))))
	},
		Entry("with no guard", func() { s.guard = nil }, "Nothing keeps it from filling"),
		Entry("with no reading", func() { s.guard.Figures.ReadTime = nil }, "That is not known, because the storage guard has no reading"),
		Entry("with an old reading", func() { s.now = s.now.Add(time.Hour) }, "That is not known, because the last reading is from"),
		Entry("in mode Audit", func() { s.guard.Mode = v1alpha1.ModeAudit }, inUse+" The storage guard is in mode Audit"),
		Entry("while Sluice is down", func() { s.isLive = false }, inUse+" The storage guard may not be in force"),
		Entry("before the guard is ready", func() { s.guard.Status.Conditions = nil }, inUse+" The storage guard may not be in force"),
		Entry("while the guard reports a fault", func() {
			s.guard.Status.Conditions = append(s.guard.Status.Conditions, metav1.Condition{Type: v1alpha1.ConditionDegraded, Status: metav1.ConditionTrue})
		}, inUse+" The storage guard is enforced, but reports a fault"),
		Entry("nor short of room, just after a clean-up", func() { s.guard.Figures.State = v1alpha1.StorageRationing }, inUse+" That leaves room"),
		Entry("once it has filled", func() { s.guard.Figures.State, s.guard.Figures.Used = v1alpha1.StorageRationing, "105Mi" }, "It is short of room."),
	)
})
