package stats

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/internal/testkit/writes"
	"sluice.dev/sluice/internal/timing"
)

// An installation stands for the API server and the shared store of some replicas.
type installation struct {
	corev1client.ConfigMapInterface
	clock    *clocktesting.FakeClock
	isShared bool
	replicas []*testReplica

	stored corev1.ConfigMap
	// saves has the time of each update. One commits although it returns failure.
	saves   []time.Time
	failure error
}

type testReplica struct {
	*Archive
	sharer   *Sharer
	inbox    []string
	problems []string
}

func (in *installation) Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error) {
	return in.stored.DeepCopy(), nil
}

func (in *installation) Update(_ context.Context, m *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	in.stored, in.saves = *m, append(in.saves, in.clock.Now())
	return m, in.failure
}

func (in *installation) start() *testReplica {
	r := &testReplica{}
	r.Archive = &Archive{
		Table: NewTable(in.clock, logr.Discard()), ConfigMaps: in, Intervals: timing.Default(), Watching: func() bool { return true },
		Storage: func(time.Time) *storageguard.Report { return nil }, Announce: func(problem string) { r.problems = append(r.problems, problem) },
	}
	if in.isShared {
		r.sharer = Share(r.Table, func(_ context.Context, text string) (received []string, _ error) {
			for _, peer := range in.replicas {
				if peer != r && text != "" {
					peer.inbox = append(peer.inbox, text)
				}
			}
			received, r.inbox = r.inbox, nil
			return received, nil
		})
	}
	r.Load(&in.stored)
	r.step(context.Background())
	in.replicas = append(in.replicas, r)
	return r
}

func (in *installation) crash(r *testReplica) {
	in.replicas = slices.DeleteFunc(in.replicas, func(other *testReplica) bool { return other == r })
}

const tick = 20 * time.Second

// tick has each replica see one write. A real replica exchanges several times between sealing and saving.
func (in *installation) tick() {
	for _, r := range in.replicas {
		w := writes.New(writes.By(r.Table.replica))
		w.At = in.clock.Now()
		r.Table.Observe(w, &admission.Decision{})
	}
	in.clock.Step(tick)
	for _, r := range in.replicas {
		r.step(context.Background())
	}
	for _, r := range slices.Concat(in.replicas, in.replicas) {
		if in.isShared {
			r.sharer.step(context.Background())
		}
	}
}

func (in *installation) run(length time.Duration) {
	for range length / tick {
		in.tick()
	}
}

func (in *installation) history() history.History {
	GinkgoHelper()
	h, err := history.Decode(&in.stored)
	Expect(err).NotTo(HaveOccurred())
	return h
}

func (in *installation) savedWrites() int {
	h := in.history()
	return int(history.Total(h.Flows()).Writes)
}

var _ = Describe("The history", func() {
	var in *installation
	BeforeEach(func() { in = &installation{clock: policytest.NewClock()} })

	longRun := func(ctx context.Context, replicas int, isShared bool, length time.Duration) {
		random, end := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0)), in.clock.Now().Add(length)
		in.isShared = isShared
		for range replicas {
			in.start()
		}
		// sent has the times of each replica's writes, and mayLose how many of them a crash may have lost.
		sent, mayLose, shutdowns := map[string][]time.Time{}, map[string]int{}, 0
		for event := 0; in.clock.Now().Before(end); event++ {
			for range 1 + random.Int64N(int64(length/tick/12)) {
				for _, r := range in.replicas {
					sent[r.Table.replica] = append(sent[r.Table.replica], in.clock.Now())
				}
				in.tick()
			}
			r := in.replicas[random.IntN(replicas)]
			if in.crash(r); event%2 == 0 {
				mayLose[r.Table.replica] = int(history.Step / tick)
			} else {
				r.finish(ctx)
				shutdowns++
			}
			in.start()
		}
		for _, r := range in.replicas {
			r.finish(ctx)
			shutdowns++
		}

		h := in.history()
		Expect(in.clock.Since(h.Spans[0].Start)).To(And(BeNumerically(">=", min(length, history.Retention)), BeNumerically("<", history.Retention+7*time.Hour)))
		saved := map[string]int{}
		for _, f := range h.Flows() {
			saved[f.Writer] += int(f.Writes)
		}
		for replica, times := range sent {
			kept := len(slices.DeleteFunc(times, func(at time.Time) bool { return at.Before(h.Spans[0].Start) }))
			Expect(kept-saved[replica]).To(And(BeNumerically(">=", 0), BeNumerically("<=", mayLose[replica])), fmt.Sprintf("what replica %s has lost", replica))
		}
		writers := replicas
		if isShared {
			writers = 1
		}
		// A replica that has just started may not have heard from its peers, so it saves by itself once.
		Expect(len(in.saves)).To(BeNumerically("<=", writers*int(in.clock.Since(end.Add(-length))/history.Step)+shutdowns+len(mayLose)))
	}
	DescribeTable("has every write over restarts and crashes, less ten minutes for each crash, and is seldom written", longRun,
		Entry("with one replica", 1, false, 8*time.Hour),
		Entry("with three that share a store", 3, true, 8*time.Hour),
		Entry("with three that count apart", 3, false, 4*time.Hour),
		Entry("with three that share a store, for 15 days", Label("slow"), 3, true, 15*24*time.Hour),
	)

	It("is written once in ten minutes for three replicas, of which each knows what all have yet to save", func() {
		in.isShared = true
		in.start()
		in.start()
		r := in.start()
		in.run(35 * time.Minute)
		Expect(in.saves).To(HaveLen(3))
		flows, watched := r.Table.LastHour()
		Expect(history.Total(flows).Writes).To(BeNumerically("~", 3*35*time.Minute/tick, 2))
		Expect(watched.Length()).To(Equal(35 * time.Minute))
	})

	It("has a gap for the time in which no replica ran, or none was called", func(ctx context.Context) {
		began, first := in.clock.Now(), in.start()
		in.run(20 * time.Minute)
		first.finish(ctx)
		in.crash(first)
		in.run(time.Hour)
		second := in.start()
		second.Watching = func() bool { return false }
		in.run(10 * time.Minute)
		second.Watching = func() bool { return true }
		in.run(10 * time.Minute)
		at := func(minutes time.Duration) time.Time { return began.Add(minutes * time.Minute).UTC() }
		Expect(in.history().Watched).To(HaveExactElements(history.Interval{From: at(0), To: at(20)}, history.Interval{From: at(90), To: at(100)}))
	})

	It("has a flood that began just before a save as a flood alone, and a burst of that time as a burst", func(ctx context.Context) {
		r, decider := in.start(), policytest.NewDecider(in.clock)
		policies := policy.NewSnapshot([]*policy.Policy{policytest.Compile("", "p", "limit: 30, period: 1m, mode: Audit")})
		r.Table.Track(policies)
		write := func(user string, times int) {
			for range times {
				w := writes.New(writes.By(user))
				decision, err := decider.Decide(ctx, policies, w)
				Expect(err).NotTo(HaveOccurred())
				r.Table.Observe(w, &decision)
			}
		}
		in.run(8 * time.Minute)
		for second := 0; second < 6*60; second += 5 {
			if write("flooder", 60); second == 115 {
				write("installer", 500)
			}
			in.clock.Step(5 * time.Second)
			r.step(ctx)
		}
		in.run(10 * time.Minute)
		Expect(in.history().Demands).To(ConsistOf(HaveField("Pattern", history.Flood), And(HaveField("Pattern", history.Burst), HaveField("Backlog", 500))))
	})

	It("counts nothing twice after a save that committed, and seemed to fail", func() {
		r := in.start()
		in.failure = errors.New("timeout")
		in.run(10 * time.Minute)
		Expect(r.Problem()).To(ContainSubstring("cannot save its history: timeout"))
		in.failure = nil
		in.run(10 * time.Minute)
		Expect([]int{in.savedWrites(), len(in.saves)}).To(Equal([]int{60, 2}))
		Expect(r.Problem()).To(BeEmpty())
	})

	It("reports a newer one once, leaves it alone, and saves what it has kept when that is gone", func() {
		in.stored.Data = map[string]string{"version": "2", "other": "data"}
		r := in.start()
		in.run(30 * time.Minute)
		Expect(in.saves).To(BeEmpty())
		Expect(r.problems).To(HaveExactElements(ContainSubstring("from a newer Sluice")))
		in.stored.Data = nil
		in.run(time.Minute)
		Expect(in.savedWrites()).To(Equal(90))
	})

	It("reports a damaged one, and replaces it with one that says so", func() {
		in.stored = corev1.ConfigMap{Data: map[string]string{"version": "1"}, BinaryData: map[string][]byte{"history.json.gz": []byte("nonsense")}}
		r := in.start()
		in.run(10 * time.Minute)
		Expect(r.problems).To(HaveExactElements(ContainSubstring("damaged")))
		Expect(in.history().Replaced).To(BeTemporally("==", in.clock.Now()))
		Expect(in.savedWrites()).To(Equal(30))
	})
})
