package uncounted

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/apiservers"
	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/internal/testkit/policytest"
)

func TestUncounted(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Uncounted writes")
}

var _ = Describe("The auditor", func() {
	var (
		clock   *clocktesting.FakeClock
		api     client.Client
		servers []apiservers.Reading
		failure error
		reads   int
		reached bool
	)
	run := func(a *Auditor, span time.Duration) {
		for range span / tick {
			clock.Step(tick)
			a.step(context.Background())
		}
	}
	start := func(predecessor bool) *Auditor {
		a := &Auditor{
			Journal: faults.NewJournal(api, client.ObjectKey{Namespace: "n", Name: "journal"}, faults.NewLacks(logr.Discard()), clock, logr.Discard()), Clock: clock,
			Read:   func(context.Context) ([]apiservers.Reading, string, error) { reads++; return servers, "", failure },
			Probed: func() (bool, bool) { return true, reached }, HasPolicies: func() bool { return true },
			HadPredecessor: func(context.Context) bool { return predecessor },
		}
		run(a, tick)
		return a
	}
	showing := func(calls int) OmegaMatcher {
		return HaveExactElements(And(HaveField("Reason", v1alpha1.ReasonWritesUncounted), HaveField("Message", HaveSuffix(": %d.", calls))))
	}
	BeforeEach(func() {
		clock, failure, reads, reached = policytest.NewClock(), nil, 0, true
		api = fake.NewClientBuilder().WithObjects(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "journal"}}).Build()
		servers = []apiservers.Reading{{Started: time.Unix(1, 0), FailedOpen: 500, HasWebhooks: true}, {Started: time.Unix(2, 0), HasWebhooks: true}}
	})

	It("reads sparingly, and takes an earlier installation's calls for none of its own", func() {
		a := start(false)
		run(a, 10*time.Minute)
		Expect(reads).To(Equal(7))
		Expect(a.Journal.Current()).To(BeEmpty())
	})

	DescribeTable("adds up the calls of all API servers", func(trouble func(*Auditor), within time.Duration) {
		a := start(false)
		servers[0].FailedOpen, servers[1].FailedOpen = 540, 3
		trouble(a)
		run(a, within)
		Expect(a.Journal.Current()).To(showing(43))
	},
		Entry("soon after a stall", func(*Auditor) { clock.Step(2 * time.Second) }, minSpacing),
		Entry("soon after a probe has failed", func(a *Auditor) { reached = false; run(a, tick); reached = true }, minSpacing),
		Entry("with no sign of trouble", func(*Auditor) {}, interval),
	)

	It("finds the calls from before it started, and three replicas report them once", func(ctx context.Context) {
		start(false)
		servers[0].FailedOpen += 43
		replicas := []*Auditor{start(true), start(true), start(true)}
		Expect(replicas).To(HaveEach(HaveField("Journal.Current()", showing(43))))
		Expect(replicas[0].Found() + replicas[1].Found() + replicas[2].Found()).To(BeEquivalentTo(43))
		var events corev1.EventList
		Expect(api.List(ctx, &events)).To(Succeed())
		Expect(events.Items).To(HaveLen(1))
	})

	It("follows an API server that restarts, and readings that jump between servers", func() {
		a, both := start(false), servers
		for _, servers = range [][]apiservers.Reading{both[1:], both[:1], {{Started: time.Unix(3, 0), FailedOpen: 5, HasWebhooks: true}}, both} {
			run(a, interval)
		}
		Expect(a.Journal.Current()).To(showing(5))
	})

	It("knows an API server again after its host's clock is stepped", func() {
		a := start(false)
		servers[0].Started, servers[0].FailedOpen = time.Unix(4, 0), 502
		run(a, interval)
		Expect(a.Journal.Current()).To(showing(2))
	})

	DescribeTable("says why it cannot tell", func(setUp func(), cause string) {
		setUp()
		Expect(start(true).Journal.Notes()).To(HaveExactElements(And(HavePrefix("Sluice cannot tell"), ContainSubstring(cause))))
	},
		Entry("without the right", func() { failure = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")) }, "may not read"),
		Entry("on a cloud that filters", func() { servers[1].HasWebhooks = false }, "leave out"),
		Entry("with no answer", func() { failure = context.DeadlineExceeded }, "do not answer"),
	)
})
