package storageguard_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/storageguard"
)

var _ = Describe("The rule", func() {
	var (
		s     *simulation
		quiet *client
	)
	given := func(simulated *simulation) {
		s, quiet = simulated, bystander()
		s.add(quiet)
	}
	install := func(part float64, size int) *client {
		c := &client{name: "installer", resource: "configmaps", size: size, rate: 2 << 20, total: int64(part * quota)}
		s.add(c)
		return c
	}
	// filled returns a flood that has been stopped at the guard's limit.
	filled := func() *client {
		GinkgoHelper()
		flooder := flood()
		s.add(flooder)
		s.run(time.Hour)
		Expect(s.report().State).To(Equal(v1alpha1.StorageRationing))
		Expect(s.fullness()).To(BeNumerically("~", 0.82, 0.03))
		return flooder
	}
	BeforeEach(func() { given(simulate(1, 1)) })
	AfterEach(func() { Expect(quiet.refused).To(BeEmpty(), "the bystander") })

	DescribeTable("refuses nothing of a restore of 30% into an empty cluster", func(replicas, size int, rate float64) {
		given(simulate(1, replicas))
		restore := install(0.3, size)
		restore.rate = rate
		s.run(10 * time.Minute)
		Expect(restore.stored).To(BeNumerically(">=", restore.total))
		Expect(restore.refused).To(BeEmpty())
	},
		Entry("of large objects", 1, 900_000, float64(floodRate)),
		Entry("of objects that waste half of each page", 1, 2400, float64(2<<20)),
		Entry("on three replicas", 3, 100_000, float64(floodRate)),
	)

	It("lets a quiet writer pass while a flood on three replicas waits for readings", func() {
		given(simulate(1, 3))
		quiet.size, quiet.rate, s.latency = 100, 1000, time.Second
		s.add(&client{name: "flood", resource: "secrets", size: 1_500_000, rate: 20 * floodRate})
		s.run(time.Minute)
		Expect(s.clients[1].refused).To(HaveKey(storageguard.AwaitingReading))
	})

	It("refuses no new object until three quarters of the quota are in use", func() {
		s.onRefusal = func(_ *client, v storageguard.Verdict) {
			if v.Cause != storageguard.AwaitingReading {
				Expect(s.etcd.Used).To(BeNumerically(">", 0.75*quota))
			}
		}
		Expect(filled().refused).To(HaveKey(storageguard.ShortOfRoom))
	})

	DescribeTable("gives a newcomer the same share under rationing, however it splits itself", func(accounts, namespaces int) {
		stored := func(accounts, namespaces int) int64 {
			given(simulate(1, 1))
			filled()
			second := &client{name: "second", resource: "secrets", size: 50_000, rate: 1 << 20, accounts: accounts, namespaces: namespaces}
			s.add(second)
			s.run(time.Hour)
			return second.stored
		}
		alone := stored(1, 1)
		Expect(alone).To(BeNumerically("~", 0.015*quota, 0.01*quota))
		Expect(stored(accounts, namespaces)).To(Equal(alone))
	}, Entry("into accounts", 200, 1), Entry("over namespaces", 1, 200), Entry("both ways", 200, 199))

	It("refuses a quiet writer only after a crowd of unrelated ones has filled the file", func() {
		filled()
		for i := 0; s.report().State != v1alpha1.StorageFull; i++ {
			Expect(i).To(BeNumerically("<", 50))
			s.add(&client{name: fmt.Sprint("flood-", i), resource: "secrets", size: 100_000, rate: floodRate})
			s.run(10 * time.Minute)
		}
		Expect(quiet.refused).To(BeEmpty())

		crowd := func(i int) storageguard.Cause {
			name := fmt.Sprint("tenant-", i)
			w := &storageguard.Write{At: s.now, Writer: name, Namespace: name, Resource: "secrets", Stored: 15_000, Objects: 1}
			cause := s.replicas[0].Admit(w).Cause
			if cause == "" {
				s.etcd.Write(w.Resource, 0, w.Stored)
			}
			s.run(100 * time.Millisecond)
			return cause
		}
		for i := 0; crowd(i) != storageguard.ShortOfRoom; i++ {
			Expect(i).To(BeNumerically("<", 10_000))
		}
		Expect(s.fullness()).To(BeNumerically("~", 0.94, 0.01))
	})

	It("holds a loop on one resource, and lets the same controller write another", func() {
		loop := &client{name: "operator", resource: "widgets.example.com", size: 900_000, rate: floodRate, rewrites: true}
		other := &client{name: "operator", resource: "configmaps", size: 20_000, rate: 100, rewrites: true}
		s.add(loop, other)
		s.run(10 * time.Minute)
		Expect(loop.stored).To(BeNumerically("~", 0.15*quota, 0.05*quota))
		s.run(6 * time.Hour)
		Expect(loop.refused).To(HaveKey(storageguard.TooManyRewrites))
		Expect(other.refused).To(BeEmpty())
		Expect(s.fullness()).To(BeNumerically("<", 0.25))
	})

	DescribeTable("stops a slow leak, and never refuses a controller whose rewrites are", Label("slow"), func(times float64) {
		leak := &client{name: "leak", resource: "widgets.example.com", size: 50_000, rate: perDay(0.04)}
		busy := &client{name: "busy", resource: "widgets.example.com", size: 200_000, rate: times * leak.rate, rewrites: true}
		s.add(leak, busy)
		s.run(25 * day)
		before := leak.stored
		s.run(5 * day)
		Expect(leak.stored).To(Equal(before))
		Expect(busy.refused).To(BeEmpty())
		Expect(s.fullness()).To(BeNumerically("~", 0.82, 0.04))
	}, Entry("ten times as many bytes", 10.0), Entry("a hundred times as many", 100.0))

	DescribeTable("lets go within two minutes of a clean-up, with no defragmentation", func(countsOnly bool) {
		s.countsOnly = countsOnly
		flooder := filled()
		size := s.etcd.Size()
		s.cleanUp(flooder)
		s.etcd.Compact()
		s.run(2 * time.Minute)
		installer := install(0.1, 50_000)
		s.run(2 * time.Minute)
		Expect(installer.stored).To(BeNumerically(">=", installer.total))
		Expect(installer.refused).To(BeEmpty())
		Expect(s.etcd.Size()).To(Equal(size))
		s.stop(flooder)
		s.run(10 * time.Minute)
		Expect(s.report().State).To(Equal(v1alpha1.StorageOpen))
	}, Entry("by the sizes of the resources", false), Entry("by their counts alone", true))

	It("lets go after a defragmentation, and shows the smaller size", func() {
		flooder := filled()
		s.stop(flooder)
		s.cleanUp(flooder)
		s.etcd.Compact()
		s.etcd.Defragment()
		s.run(time.Hour)
		Expect(s.report()).To(And(HaveField("Size", s.etcd.Size()), HaveField("State", v1alpha1.StorageOpen)))
	})

	DescribeTable("lets ordinary work pass when it is first installed on a file that is mostly free", func(members ...int64) {
		for seed := range uint64(10) {
			given(simulate(seed, 1, append([]int64{}, members...)...))
			s.run(time.Hour)
			installer := install(0.1, 50_000)
			installer.rate = 200_000
			s.run(time.Hour)
			Expect(installer.refused).To(BeEmpty())
			Expect(s.report()).To(And(HaveField("State", v1alpha1.StorageOpen), HaveField("Size", members[0]), HaveField("Unexplained", BeZero())))
		}
	},
		Entry("at 85%", int64(quota*85/100)),
		Entry("in the largest of three members that differ by a third", int64(quota*85/100), int64(quota*70/100), int64(quota*57/100)),
	)

	It("only paces an install into a file that others have taken to 97%, and that is mostly free", func() {
		given(simulate(1, 1, quota*97/100))
		installer := install(0.1, 50_000)
		s.run(10 * time.Minute)
		Expect(installer.stored).To(BeNumerically(">=", installer.total))
		Expect(installer.refused).To(And(HaveLen(1), HaveKey(storageguard.AwaitingReading)))
	})

	It("knows after a restart that the file has no free pages, given what it had learnt", func() {
		s.stop(filled())
		before := s.report()
		s.replicas[0] = &replica{Rule: storageguard.NewRule(s.replicas[0].Settings)}
		s.replicas[0].Resume(&before)
		s.run(time.Second)
		Expect(s.report().Used).To(BeNumerically("~", s.etcd.Size(), quota/100))
	})

	It("knows after a restart of the objects that the API server has yet to count", func() {
		s.add(flood())
		s.run(45 * time.Second)
		before := s.report()
		Expect(before.Used).To(BeNumerically(">", 0.75*quota))
		s.clients, s.replicas[0] = nil, &replica{Rule: storageguard.NewRule(s.replicas[0].Settings)}
		s.replicas[0].Resume(&before)
		s.run(time.Second)
		Expect(s.report().Used).To(BeNumerically("~", s.etcd.Size(), quota/100))
	})

	It("admits no more than the last reading had room for, and after ten minutes bounds only rewrites", func() {
		r, start := s.replicas[0], s.now
		admitted := func(at time.Time, replaced int) (bytes int) {
			w := &storageguard.Write{At: at, Writer: fmt.Sprint(at), Resource: "secrets", Stored: 900_000, Replaced: replaced}
			for bytes < 2*quota && r.Admit(w).Cause == "" {
				bytes += w.Stored
			}
			return bytes
		}
		Expect(admitted(start, 0) + admitted(start.Add(9*time.Minute), 0)).To(BeNumerically("~", 0.93*quota*3/4/2, 0.01*quota))
		late := start.Add(11 * time.Minute)
		r.Read(storageguard.Reading{At: late}) // cut short
		Expect(r.Report(late).Known).To(BeFalse())
		Expect(admitted(late, 900_000)).To(BeNumerically("~", 0.15*quota, 0.05*quota))
		Expect(admitted(late, 0)).To(BeNumerically(">=", 2*quota))
	})

	It("refuses nothing for an assumed quota that the file is over already", func() {
		given(simulate(1, 1, quota*3/2))
		s.replicas[0].Stated, s.replicas[0].Assumed = false, true
		installer := install(1, 900_000)
		s.run(time.Hour)
		Expect(installer.refused).To(BeEmpty())
		Expect(s.report()).To(And(HaveField("QuotaIsWrong", true), HaveField("State", v1alpha1.StorageOpen)))
	})

	It("stops a leak of small objects near maxObjects, and lets another writer create one a minute", func() {
		s.replicas[0].MaxObjects = 2000
		leak := &client{name: "leak", resource: "configmaps", size: 300, rate: 300 * 100}
		other := &client{name: "other", resource: "configmaps", size: 300, rate: 300.0 / 60}
		s.add(leak, other)
		s.run(2 * time.Hour)
		Expect(leak.objects).To(BeNumerically("~", 2000, 20))
		Expect(other.refused).To(BeEmpty())
		s.cleanUp(leak)
		s.run(3 * time.Minute)
		Expect(leak.objects).To(BeNumerically(">", 1000))
	})

	It("says what grows, when etcd would be full, and what it has not seen", func() {
		s.add(&client{name: "leak", resource: "configmaps", size: 100_000, rate: perDay(1)})
		s.run(3 * time.Hour)
		report := s.report()
		Expect(report.Growth).To(BeNumerically("~", quota/24, quota/150))
		Expect(report.FullAt.Sub(s.now)).To(BeNumerically("~", 18*time.Hour, time.Hour))
		Expect(report.Resources[0]).To(And(HaveField("Name", "configmaps"), HaveField("Growth", BeNumerically("~", quota/24, quota/100))))
		Expect(report.Unexplained).To(BeZero())

		for range 100 {
			s.etcd.Write("nodes", 0, 500_000)
		}
		s.run(5 * time.Minute)
		Expect(s.report().Unexplained).To(BeNumerically("~", 55_000_000, 2_000_000))
	})

	It("does not report as growth what it learns about the file's overhead", func() {
		rule, start := storageguard.NewRule(storageguard.Settings{Quota: 8 << 30, Stated: true}), s.now
		var now time.Time
		for minute := range int64(31) {
			now = start.Add(time.Duration(minute) * time.Minute)
			rule.Read(storageguard.Reading{At: now, Size: (2000 + 2*minute) << 20, Counts: map[string]storageguard.Count{"pods": {Objects: 1, Bytes: (1000 + minute) << 20}}})
		}
		Expect(rule.Report(now)).To(And(HaveField("Ratio", BeNumerically("~", 2, 0.01)), HaveField("Growth", BeNumerically("~", 60<<20, 5<<20)),
			HaveField("FullAt", BeTemporally("~", now.Add(51*time.Hour), 2*time.Hour))))
	})
})

// BenchmarkRule has 100,000 writers in 10,000 namespaces.
func BenchmarkRule(b *testing.B) {
	r, now := storageguard.NewRule(storageguard.Settings{Quota: 8 << 30, Stated: true, Enforce: true, MaxObjects: 150_000}), time.Now()
	counts := map[string]storageguard.Count{}
	for i := range 1000 {
		counts[fmt.Sprint("resource-", i)] = storageguard.Count{Objects: 100, Bytes: 100_000}
	}
	writes := make([]storageguard.Write, 100_000)
	for i := range writes {
		home := fmt.Sprint("team-", i%10_000)
		writes[i] = storageguard.Write{At: now, Writer: fmt.Sprint("writer-", i), Namespace: home, Home: home, Resource: "pods", Stored: 9000, Replaced: 9000}
		r.Admit(&writes[i])
	}
	b.Run("reading", func(b *testing.B) {
		for b.Loop() {
			now = now.Add(time.Second)
			r.Read(storageguard.Reading{At: now, Size: 1 << 30, Counts: counts})
			r.Report(now)
		}
	})
	b.Run("write", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			w := &writes[i%len(writes)]
			now = now.Add(10 * time.Millisecond)
			w.At = now
			r.Admit(w)
		}
	})
}
