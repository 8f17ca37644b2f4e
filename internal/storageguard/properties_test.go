package storageguard_test

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/storageguard"
)

// forEachSeed draws four clusters, or as many as the environment variable SEEDS says.
func forEachSeed(property func(seed uint64)) {
	seeds, err := strconv.ParseUint(cmp.Or(os.Getenv("SEEDS"), "4"), 10, 64)
	Expect(err).NotTo(HaveOccurred())
	for seed := range seeds {
		By(fmt.Sprint("seed ", seed))
		property(seed)
	}
}

var _ = Describe("Over weeks of floods, leaks, restores and steady controllers", Label("slow"), func() {
	It("the file never passes 95%, and a quiet writer is refused only as the last resort", func() {
		highest := 0.0
		forEachSeed(func(seed uint64) {
			s, quiet := drawCluster(seed), bystander()
			s.add(quiet)
			s.onRefusal = func(c *client, v storageguard.Verdict) {
				if c == quiet && s.fullness() < 0.92 {
					Fail(fmt.Sprintf("the quiet writer was refused with %+v\n%s", v, s))
				}
			}
			s.runMix(14 * day)
			Expect(s.fullness()).To(BeNumerically("<=", 0.95), s.String())
			highest = max(highest, s.fullness())
		})
		Expect(highest).To(BeNumerically(">", 0.8), "no mix came near the quota")
		AddReportEntry(fmt.Sprintf("the fullest file took %.1f%% of the quota", 100*highest))
	})

	// The guard cannot see how much of the file is in use. A file that filled with objects that
	// waste half of each page makes it overrate any others by as much, so it may refuse at half
	// of the usual 80%. Deleted objects count for ten minutes, because they may still be there.
	It("no new object is refused for want of room while under 40% of the quota is in use", func() {
		refusals := 0
		forEachSeed(func(seed uint64) {
			s := drawCluster(seed)
			s.lost, s.countsOnly = 0, false
			var lastShort time.Time
			noteUse := func() {
				if s.etcd.Used > quota*4/10 {
					lastShort = s.now
				}
			}
			s.onReading = func(*replica) { noteUse() }
			s.onRefusal = func(c *client, v storageguard.Verdict) {
				if noteUse(); v.Cause == storageguard.ShortOfRoom && !c.rewrites {
					refusals++
					if s.now.Sub(lastShort) > 10*time.Minute {
						Fail(fmt.Sprintf("%s was refused with %+v\n%s", c.name, v, s))
					}
				}
			}
			s.runMix(14 * day)
		})
		Expect(refusals).To(BeNumerically(">", 100))
	})

	It("the state does not flap while the same clients go on", func() {
		forEachSeed(func(seed uint64) {
			s := drawCluster(seed)
			s.lost = 0
			s.add(bystander(), s.drawClient(), s.drawClient(), flood())
			s.run(2 * time.Hour)
			state, changes := s.report().State, 0
			s.onReading = func(*replica) {
				if next := s.replicas[0].State(s.now); next != state {
					state, changes = next, changes+1
				}
			}
			s.run(7 * day)
			Expect(state).NotTo(Equal(v1alpha1.StorageOpen))
			Expect(changes).To(BeNumerically("<=", 1), s.String())
		})
	})

	It("fifty clean-ups under a flood that never ends do not ratchet the file up", func() {
		forEachSeed(func(seed uint64) {
			s, flooder := simulate(seed, 1), flood()
			s.countsOnly = seed%2 == 1
			s.add(bystander(), flooder)
			s.run(time.Hour)
			first := s.fullness()
			for range 50 {
				s.cleanUp(flooder)
				s.run(time.Hour + time.Duration(s.Int64N(int64(6*time.Hour))))
				Expect(s.etcd.Used).To(BeNumerically(">", 0.7*quota), "the guard did not let go")
			}
			Expect(s.fullness()).To(BeNumerically("<", first+0.03))
		})
	})

	It("a flood that never ends stops growing the file", func() {
		forEachSeed(func(seed uint64) {
			s, flooder := drawCluster(seed), flood()
			flooder.size, flooder.accounts = pick(s, 15_000, 900_000), pick(s, 1, 200)
			s.add(bystander(), flooder)
			s.run(day)
			first := s.fullness()
			s.run(29 * day)
			Expect(s.fullness()).To(And(BeNumerically("~", first, 0.002), BeNumerically("<", 0.9)))
		})
	})
})
