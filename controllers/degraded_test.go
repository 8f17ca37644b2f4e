package controllers

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/internal/server/tally"
	"sluice.dev/sluice/internal/testkit/policytest"
)

var _ = Describe("Degraded", func() {
	var (
		clock  *clocktesting.FakeClock
		object stored
		a, b   *statusWriter
	)
	p := policytest.Compile("", "p", "")
	// replicas starts two, which share a journal if the cluster has that object.
	replicas := func(objects ...client.Object) {
		api := newFakeClient(interceptor.Funcs{}, objects...)
		for _, replica := range []**statusWriter{&a, &b} {
			*replica = &statusWriter{clock: clock, tally: tally.New(clock, logr.Discard()), journal: newJournal(api, clock), storageTrouble: func() string { return "" }}
			(*replica).tally.Track(snapshotOf(p))
		}
	}
	look := func(replica *statusWriter) metav1.Condition {
		replica.journal.Update(context.Background(), func(*faults.Page) {})
		replica.setDegraded(object, p, 1)
		return object.status.Conditions[0]
	}
	report := func(reason string) {
		clock.Step(time.Second)
		a.journal.Report(context.Background(), faults.Fault{Reason: reason, Message: reason + " happened."})
	}
	journal := func() client.Object {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "sluice-system", Name: "journal"}}
	}
	BeforeEach(func() {
		clock = policytest.NewClock()
		object = stored{policyObject("", "p", ""), &v1alpha1.PolicyStatus{}}
		object.SetCreationTimestamp(metav1.NewTime(clock.Now()))
		replicas(journal())
	})

	DescribeTable("shows one replica's fault for five minutes, whichever replica looks", func(happen func(), reason string, mostWrites int) {
		happen()
		writes := 0
		for range faults.Memory / statusInterval {
			before := object.status.DeepCopy()
			Expect([]string{look(a).Reason, look(b).Reason}).To(HaveEach(reason))
			if !equality.Semantic.DeepEqual(before, object.status) {
				writes++
			}
			clock.Step(statusInterval)
		}
		Expect(writes).To(BeNumerically("<=", mostWrites))
		clock.Step(minRenewal + renewalGrace)
		Expect(look(b)).To(And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", v1alpha1.ReasonExact)))
	},
		Entry("in one write, through the journal", func() { report(v1alpha1.ReasonCountsLost) }, v1alpha1.ReasonCountsLost, 1),
		Entry("with no journal", func() { replicas(); report(v1alpha1.ReasonCountsLost) }, v1alpha1.ReasonCountsLost, 21),
		Entry("of one policy", func() { a.tally.ObserveEviction(p.BucketGroup, 1) }, v1alpha1.ReasonBucketsEvicted, 21),
	)

	It("lists every fault, and puts a loss before an outage once that is over", func(ctx context.Context) {
		outage := faults.Lasting{Journal: a.journal, Reason: v1alpha1.ReasonStoreUnavailable}
		outage.Set(ctx, "The store was down.")
		report(v1alpha1.ReasonCountsLost)
		Expect(look(b).Reason).To(Equal(v1alpha1.ReasonStoreUnavailable))
		outage.Set(ctx, "")
		Expect(look(b)).To(And(HaveField("Reason", v1alpha1.ReasonCountsLost),
			HaveField("Message", "At 2030-01-01T00:00:01Z: CountsLost happened. At 2030-01-01T00:00:01Z: The store was down.")))
	})

	It("does not blame a policy that was made after the fault", func() {
		report(v1alpha1.ReasonWritesUncounted)
		object.SetCreationTimestamp(metav1.NewTime(clock.Now()))
		Expect(look(a).Reason).To(Equal(v1alpha1.ReasonExact))
	})

	It("says what Sluice cannot tell", func() {
		a.journal.Lack(faults.FeatureUncounted, "It cannot read the counter.")
		Expect(look(a)).To(And(HaveField("Status", metav1.ConditionFalse), HaveField("Reason", v1alpha1.ReasonUnverified),
			HaveField("Message", HaveSuffix("It cannot read the counter."))))
	})

	It("claims nothing before the first reading of the counter", func() {
		a.journal = faults.NewJournal(nil, client.ObjectKey{}, faults.NewLacks(logr.Discard()), clock, logr.Discard())
		a.setDegraded(object, p, 1)
		Expect(object.status.Conditions).To(BeEmpty())
	})
})
