package stats

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
)

func TestStats(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Stats")
}

var _ = Describe("The table", func() {
	var (
		clock    *clocktesting.FakeClock
		decider  *admission.Decider
		policies *policy.Snapshot
	)
	given := func(compiled ...*policy.Policy) *Table {
		policies = policy.NewSnapshot(compiled)
		t := NewTable(clock, logr.Discard())
		t.Track(policies)
		return t
	}
	write := func(t *Table, times int, changes ...writes.Change) {
		for range times {
			w := writes.New(changes...)
			decision, err := decider.Decide(context.Background(), policies, w)
			Expect(err).NotTo(HaveOccurred())
			t.Observe(w, &decision)
		}
	}
	all := []string{""}
	figures := func(t *Table) live.Budget {
		GinkgoHelper()
		rows := t.Rows(all, "", 10, false)
		Expect(rows).To(HaveLen(1))
		return rows[0].Figures
	}
	BeforeEach(func() {
		clock = policytest.NewClock()
		decider = policytest.NewDecider(clock)
	})

	It("has the rate of the last period, and for seven days the peak of any", func() {
		t := given(policytest.Compile("", "p", "limit: 100, period: 1m"))
		for _, times := range []int{10, 20, 5} {
			write(t, times)
			clock.Step(40 * time.Second)
		}
		Expect(figures(t)).To(And(HaveField("Rate", 5), HaveField("Peak", 30), HaveField("Writers", BeEmpty())))
		Expect(t.Rows(all, "", 10, true)).To(BeEmpty())
		clock.Step(7 * 24 * time.Hour)
		Expect(figures(t)).To(And(HaveField("Rate", 0), HaveField("Peak", 30)))
		clock.Step(24 * time.Hour)
		Expect(t.Rows(all, "", 10, false)).To(BeEmpty())
	})

	It("has seen a writer that no policy has counted", func() {
		t := given()
		write(t, 1, writes.By("ann"))
		Expect([]bool{t.HasSeen("ann"), t.HasSeen("anne")}).To(Equal([]bool{true, false}))
	})

	It("tells each namespace of a cluster policy's refusals once a minute, in turn", func() {
		t := given(policytest.Compile("", "ban", "limit: 0"))
		taken := func() string { namespace, _ := t.TakeNotice(); return namespace }
		for _, namespace := range []string{"a", "a", "b"} {
			write(t, 1, writes.In(namespace))
			clock.Step(time.Second)
		}
		Expect([]string{taken(), taken(), taken()}).To(Equal([]string{"a", "b", ""}))
		write(t, 1, writes.In("a"))
		clock.Step(time.Minute)
		Expect(taken()).To(BeEmpty())
		write(t, 1, writes.In("a"))
		Expect(taken()).To(Equal("a"))
	})

	DescribeTable("counts a write that is over the limit in the peak only if it passed", func(mode string, peak int) {
		t := given(policytest.Compile("", "p", "limit: 3, mode: "+mode))
		write(t, 10)
		Expect(figures(t)).To(And(HaveField("Peak", peak), HaveField("Over", 7)))
	}, Entry(nil, "Enforce", 3), Entry(nil, "Audit", 10))

	It("names the chief writers of a shared budget among many, with the time that each was held", func() {
		t := given(policytest.Compile("", "p", "algorithm: LeakyBucket, limit: 10, period: 1s, per: [Object]"))
		for i := range 100 {
			write(t, 1, writes.By(strconv.Itoa(i)))
			for range 2 {
				write(t, 1, writes.By("a"))
				write(t, 1, writes.By("b"))
			}
			clock.Step(time.Second)
		}
		Expect(figures(t).Writers[:2]).To(HaveExactElements(
			live.Writer{User: "a", Amount: 200, HeldSeconds: 40}, live.Writer{User: "b", Amount: 200, HeldSeconds: 60}))
	})

	DescribeTable("stays bounded under one tenant's flood, keeps another's budget, and gives every row once in pages", func(flooded, quiet string) {
		t := given(policytest.Compile(flooded, "p", "limit: 2, per: [Object]"))
		if quiet != "" {
			t = given(policies.Policies()[0], policytest.Compile(quiet, "p", ""))
		}
		write(t, 1, writes.In("team-b"))
		for i := range 20_000 {
			write(t, 2, writes.Named(strconv.Itoa(i)))
		}
		_, omitted := t.Coverage()
		Expect(len(t.rows)).To(And(BeNumerically("<=", maxRows), Equal(20_001-omitted)))

		var listed []Row
		for page := t.Rows(all, "", 2000, false); len(page) > 0; page = t.Rows(all, page[len(page)-1].Cursor, 2000, false) {
			listed = append(listed, page...)
		}
		Expect(listed).To(HaveLen(len(t.rows)))
		Expect(slices.ContainsFunc(listed, func(r Row) bool { return namespaceOf(r.Policy, r.Budget) == "team-b" })).To(BeTrue())
	}, Entry("under its own policy", "team-a", "team-b"), Entry("under a cluster policy", "", ""))

	It("gives the same peak on each of two replicas that share, for a period shorter than their exchange", func(ctx context.Context) {
		p := policytest.Compile("", "p", "limit: 1000, period: 1s")
		var inboxes [2][]string
		var sharers [2]*Sharer
		for i := range sharers {
			sharers[i] = Share(given(p), func(_ context.Context, message string) (received []string, _ error) {
				inboxes[1-i] = append(inboxes[1-i], message)
				received, inboxes[i] = inboxes[i], nil
				return received, nil
			})
		}
		for tick := range 100 {
			if tick < 50 {
				write(sharers[0].table, 1)
				write(sharers[1].table, 2)
			}
			if clock.Step(100 * time.Millisecond); tick%5 == 0 {
				sharers[tick/5%2].step(ctx)
			}
		}
		Expect([]int{figures(sharers[0].table).Peak, figures(sharers[1].table).Peak}).To(HaveEach(30))
	})

	It("shares a quiet namespace's use while another's fills what a replica can send", func(ctx context.Context) {
		sharer := Share(given(policytest.Compile("", "p", "per: [Object]")), func(context.Context, string) ([]string, error) { return nil, nil })
		for i := range 2 * maxSamples {
			write(sharer.table, 1, writes.Named(strconv.Itoa(i)))
		}
		write(sharer.table, 1, writes.In("quiet"))
		clock.Step(shareLag + shareInterval)
		sharer.step(ctx)
		Expect(sharer.table.Rows([]string{hash("quiet")}, "", 10, false)).To(HaveExactElements(HaveField("Figures.Peak", 1)))
	})

	It("allocates nothing for a budget that it knows", func() {
		t, w := given(policytest.Compile("", "p", "limit: 1000, per: [Policy]")), writes.New()
		decision, _ := decider.Decide(context.Background(), policies, w)
		Expect(testing.AllocsPerRun(100, func() { t.Observe(w, &decision) })).To(BeZero())
	})
})
