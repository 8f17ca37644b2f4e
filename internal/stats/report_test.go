package stats

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

var _ = Describe("A report of refusals", func() {
	var (
		clock  *clocktesting.FakeClock
		lines  []string
		ban    *policy.Policy
		counts *Table
		status *v1alpha1.PolicyStatus
		refuse func(user string, times int)
	)
	BeforeEach(func() {
		clock, lines, status = policytest.NewClock(), nil, &v1alpha1.PolicyStatus{}
		ban = policytest.Compile("team-a", "ban", "limit: 0, per: [User]")
		policies, decider := policy.NewSnapshot([]*policy.Policy{ban}), policytest.NewDecider(clock)
		counts = NewTable(clock, funcr.NewJSON(func(line string) { lines = append(lines, line) }, funcr.Options{}))
		counts.Track(policies)
		refuse = func(user string, times int) {
			w := writes.New(writes.By(user))
			decision, err := decider.Decide(context.Background(), policies, w)
			Expect(err).NotTo(HaveOccurred())
			for range times {
				counts.Observe(w, &decision)
			}
		}
	})
	due := func() *CountReport { return counts.Report(ban.UID, status, "own", 10*time.Second) }
	report := func() *Offender {
		if r := due(); r != nil {
			r.AddTo(status, "own")
		}
		return counts.Commit(ban.UID)
	}
	key := func(user string, count int64) OmegaMatcher {
		return And(HaveField("User", user), HaveField("Count", count))
	}

	It("adds to what other replicas wrote, worst first, at most once in 10s", func() {
		refuse("a", 2)
		refuse("b", 3)
		report()
		status.Throttled, status.TopThrottled[1].Count = 10, 7

		refuse("a", 1)
		clock.Step(10*time.Second - 1)
		Expect(due()).To(BeNil())
		clock.Step(1)
		report()
		Expect(status.Throttled).To(BeEquivalentTo(11))
		Expect(status.TopThrottled).To(HaveExactElements(key("a", 8), key("b", 3)))

		clock.Step(time.Minute)
		Expect(due()).To(BeNil())
	})

	DescribeTable("counts each refusal once after a status write that seems to fail", func(commits bool) {
		refuse("a", 2)
		written := &v1alpha1.PolicyStatus{}
		if due().AddTo(written, "own"); commits {
			status = written
		}
		refuse("a", 1)
		for range 2 {
			report()
			clock.Step(10 * time.Second)
		}
		Expect(status).To(And(HaveField("Throttled", int64(3)), HaveField("TopThrottled", HaveExactElements(key("a", 3)))))
	}, Entry("and does", false), Entry("but commits", true))

	It("leaves the marks of no more replicas than the status can hold", func() {
		refuse("a", 1)
		for i := range 40 {
			due().AddTo(status, strconv.Itoa(i))
		}
		Expect(status.LastReports).To(And(HaveLen(16), ContainElement(HaveField("Replica", "39"))))
	})

	It("gives back its earlier count to a budget that returns to the list", func() {
		refuse("early", 2)
		report()
		for i := range 10 {
			refuse(strconv.Itoa(i), 3)
		}
		clock.Step(10 * time.Second)
		report()
		Expect(status.TopThrottled).NotTo(ContainElement(HaveField("User", "early")))
		refuse("early", 2)
		clock.Step(10 * time.Second)
		report()
		Expect(status.TopThrottled[0]).To(key("early", 4))
	})

	It("does not take a stale status for one that has dropped a budget", func() {
		refuse("a", 2)
		report()
		refuse("a", 1)
		counts.Report(ban.UID, &v1alpha1.PolicyStatus{}, "own", 0).AddTo(status, "own")
		Expect(status.TopThrottled).To(HaveExactElements(key("a", 3)))
	})

	It("lets an old flood make way for a new one", func() {
		refuse("old", 1000)
		report()
		clock.Step(time.Hour + time.Second)
		refuse("new", 1)
		report()
		Expect(status.TopThrottled).To(HaveExactElements(key("new", 1)))
	})

	It("logs once for each spell of throttling, and a name as text", func() {
		refuse("a\n\x1b[2J", 100)
		Expect(lines).To(HaveExactElements(ContainSubstring(`"budget":"\"a\\n\\x1b[2J\""`)))
		clock.Step(2 * time.Minute)
		refuse("a\n\x1b[2J", 100)
		Expect(lines).To(HaveLen(2))
	})

	It("cuts a name to what the status can hold", func() {
		refuse(strings.Repeat("a", 5000), 1)
		report()
		Expect(status.TopThrottled[0].User).To(HaveLen(253))
	})

	It("names the worst of more identities than it can follow, in few lines and Events", Label("slow"), func() {
		var announced []*Offender
		for i := range 50_000 { // in 100 seconds
			clock.Step(2 * time.Millisecond)
			refuse(strconv.Itoa(i), 2)
			if i%100 == 0 {
				refuse("worst", 1)
			}
			if i%500 == 499 {
				if offender := report(); offender != nil {
					announced = append(announced, offender)
				}
			}
		}
		clock.Step(10 * time.Second)
		report()

		Expect(status.Throttled).To(BeEquivalentTo(100_500))
		Expect(status.TopThrottled).To(HaveLen(10))
		Expect(status.TopThrottled[0]).To(key("worst", 500))
		Expect(announced).To(And(HaveLen(2), HaveEach(HaveField("Budget", policy.Budget{{Kind: policy.PartUser, Value: "worst"}}))))
		Expect(len(lines)).To(BeNumerically("<=", 150))
	})
})
