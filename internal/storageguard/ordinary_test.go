package storageguard_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/storageguard"
)

var _ = Describe("The rule is not the outage:", func() {
	var (
		s     *simulation
		quiet *client
	)
	// marking returns a client that deletes objects with finalizers, which stores each again.
	marking := func(bytes int64) *client {
		return &client{name: "admin", resource: "secrets", size: 900_000, rate: floodRate, rewrites: true, objects: 1, class: storageguard.CleanUp, total: bytes}
	}
	BeforeEach(func() {
		s, quiet = simulate(1, 1), bystander()
		s.add(quiet)
	})
	AfterEach(func() { Expect(quiet.refused).To(BeEmpty(), "the bystander") })

	DescribeTable("while there is room, nobody's updates suffer for", func(class storageguard.Class) {
		large, busy := marking(quota*4/10), &client{name: "busy", resource: "pods", size: 20_000, rate: 20_000, rewrites: true}
		large.class = class
		s.add(large, busy)
		s.run(15 * time.Minute)
		Expect(large.refused).To(BeEmpty())
		Expect(busy.refused).To(BeEmpty())
	}, Entry("a large clean-up", storageguard.CleanUp), Entry("a writer that is excluded", storageguard.Excluded))

	It("a clean-up that stores each object again is paced, and does not fill etcd", func() {
		leak := flood()
		s.add(leak)
		s.run(time.Hour)
		s.stop(leak)
		cleanUp := marking(leak.stored)
		s.add(cleanUp)
		s.run(3 * time.Hour)
		Expect(cleanUp.stored).To(BeNumerically(">=", cleanUp.total))
		Expect(s.fullness()).To(BeNumerically("<", 0.92))
	})

	It("a restore may update each object that it has created", func() {
		for i := range quota * 3 / 10 / 100_000 {
			for _, replaced := range []int{0, 100_000} {
				w := &storageguard.Write{At: s.now, Writer: "restorer", Namespace: fmt.Sprint(i % 10), Resource: "secrets", Stored: 100_000, Replaced: replaced}
				Expect(s.replicas[0].Admit(w).Cause).To(BeEmpty(), "object %d", i)
				s.etcd.Write(w.Resource, w.Replaced, w.Stored)
				s.run(20 * time.Millisecond)
			}
		}
	})

	It("a leader keeps its Lease while a neighbour loops on others, and a stranger floods", func() {
		loop := &client{name: "ops", accounts: 2, resource: "leases", size: 3000, rate: 1 << 20, rewrites: true, objects: 1, class: storageguard.Renewal}
		stranger := flood()
		stranger.rewrites = true
		s.add(loop, stranger)
		for range 600 {
			s.run(2 * time.Second)
			renewal := &storageguard.Write{At: s.now, Writer: "leader", Namespace: "ops", Resource: "leases", Stored: 700, Replaced: 700, Class: storageguard.Renewal}
			Expect(s.replicas[0].Admit(renewal).Cause).To(BeEmpty())
		}
		Expect(loop.refused).To(HaveKey(storageguard.TooManyRewrites))
	})

	DescribeTable("a file that is mostly free takes writes of any size, however near it is to 95%", func(part float64) {
		s = simulate(1, 3, int64(part*quota))
		clients := []*client{
			{name: "small", resource: "secrets", size: 1000, rate: 100},
			{name: "large", resource: "secrets", size: 1_500_000, rate: 50_000},
			{name: "scaler", resource: "deployments.apps", size: 20_000, rate: 1000, rewrites: true, guessed: true},
		}
		s.add(clients...)
		s.run(10 * time.Minute)
		Expect(clients).To(HaveEach(WithTransform(func(c *client) int {
			return c.turn - c.refused[storageguard.AwaitingReading] - c.refused[storageguard.ShortOfRoom]
		}, BeNumerically(">", 15))))
	}, Entry(nil, 0.94), Entry(nil, 0.949), Entry(nil, 0.94999), Entry(nil, 0.96))
})
