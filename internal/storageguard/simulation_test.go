package storageguard_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/internal/testkit/etcdmodel"
)

func TestStorageGuard(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Storage guard")
}

const (
	quota = 512 << 20
	day   = 24 * time.Hour
	// floodRate is what one client can store in a second, on two cores.
	floodRate = 28 << 20
)

// A client makes writes of one size at one rate. It waits as it is told to, and otherwise
// tries again a minute after a refusal.
type client struct {
	name, resource string
	// It takes turns with so many accounts, and so many namespaces. Zero is one.
	accounts, namespaces int
	size                 int
	// rate is in bytes a second.
	rate float64
	// A client either rewrites one object, or creates new ones. One that churns deletes each at once.
	rewrites, churns bool
	class            storageguard.Class
	// guessed has the rule know the size of each write, but not trust it.
	guessed bool
	// total ends the client once it has stored so much, unless it is zero.
	total int64

	next    time.Time
	turn    int
	stored  int64
	objects int
	refused map[storageguard.Cause]int
}

func flood() *client {
	return &client{name: "flood", resource: "secrets", size: 900_000, rate: floodRate}
}

// bystander updates one small object every half minute.
func bystander() *client {
	return &client{name: "bystander", resource: "secrets", size: 1000, rate: 1000.0 / 30, rewrites: true}
}

// perDay returns the rate at which a part of the quota is written in a day.
func perDay(part float64) float64 { return part * quota / day.Seconds() }

// A simulation is an etcd, the replicas that guard it, and its clients.
type simulation struct {
	*rand.Rand
	now      time.Time
	etcd     *etcdmodel.Etcd
	replicas []*replica
	clients  []*client

	// A reading takes up to latency. So many of them are lost, but never all for ten minutes.
	latency time.Duration
	lost    float64
	// countsOnly leaves the sizes out of the counts, as Kubernetes did before 1.34.
	countsOnly bool

	// onRefusal and onReading let a spec watch.
	onRefusal func(*client, storageguard.Verdict)
	onReading func(*replica)
}

type replica struct {
	*storageguard.Rule
	// A reading is under way, if arrives is set.
	reading           storageguard.Reading
	arrives, lastGood time.Time
}

// simulate returns a cluster that holds a fiftieth of the quota, in files of some sizes.
func simulate(seed uint64, replicas int, members ...int64) *simulation {
	s := &simulation{Rand: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), latency: 300 * time.Millisecond}
	if len(members) == 0 {
		members = []int64{0}
	}
	s.etcd = etcdmodel.New(s.now, members...)
	for range quota / 50 / 5000 {
		s.etcd.Write("pods", 0, 5000)
	}
	for range replicas {
		s.replicas = append(s.replicas, &replica{Rule: storageguard.NewRule(storageguard.Settings{Quota: quota, Stated: true, Enforce: true, Replicas: replicas})})
	}
	s.run(time.Second)
	return s
}

func (s *simulation) add(clients ...*client) {
	for _, c := range clients {
		c.next, c.refused = s.now, map[storageguard.Cause]int{}
		s.clients = append(s.clients, c)
	}
}

func (s *simulation) stop(c *client) {
	s.clients = slices.DeleteFunc(s.clients, func(other *client) bool { return other == c })
}

// cleanUp deletes a client's objects as the namespace controller does, unseen by the guard.
func (s *simulation) cleanUp(c *client) {
	for ; c.objects > 0; c.objects-- {
		s.etcd.Write(c.resource, c.size, 0)
	}
}

// fullness returns the part of the quota that the largest file takes.
func (s *simulation) fullness() float64 { return float64(s.etcd.Size()) / quota }

func (s *simulation) report() storageguard.Report { return s.replicas[0].Report(s.now) }

func (s *simulation) String() string {
	lines := []string{fmt.Sprintf("at %v, %d replicas, files of %v, %d in use, counts only: %v, latency %v, lost %v\n%+v",
		s.now, len(s.replicas), s.etcd.Members, s.etcd.Used, s.countsOnly, s.latency, s.lost, s.report())}
	for _, c := range s.clients {
		lines = append(lines, fmt.Sprintf("%+v", *c))
	}
	return strings.Join(lines, "\n")
}

func (s *simulation) run(span time.Duration) {
	for end := s.now.Add(span); s.now.Before(end); {
		s.etcd.Advance(s.now)
		next := end
		for _, c := range s.clients {
			if !c.next.After(s.now) {
				s.write(c)
			}
			next = earlier(next, c.next)
		}
		for _, r := range s.replicas {
			next = earlier(next, s.read(r))
		}
		s.now = next
	}
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// read moves a replica's readings on, as the server does, and returns when they next need that.
func (s *simulation) read(r *replica) time.Time {
	if !r.arrives.IsZero() {
		if s.now.Before(r.arrives) {
			return r.arrives
		}
		if r.arrives = (time.Time{}); r.lastGood.IsZero() || s.Float64() >= s.lost || s.now.Sub(r.lastGood) > 7*time.Minute {
			r.Read(r.reading)
			r.lastGood = r.reading.At
		}
		if s.onReading != nil {
			s.onReading(r)
		}
	}
	due := r.reading.At.Add(100 * time.Second)
	if r.NeedsReading() {
		due = r.reading.At.Add(time.Second)
	} else if r.State(s.now) != v1alpha1.StorageOpen {
		due = r.reading.At.Add(20 * time.Second)
	}
	if s.now.Before(due) {
		return due
	}
	r.reading = storageguard.Reading{At: s.now, Size: s.etcd.Members[s.IntN(len(s.etcd.Members))], Counts: map[string]storageguard.Count{}}
	for name, count := range s.etcd.Reported {
		if s.countsOnly {
			count.Bytes = 0
		}
		r.reading.Counts[name] = storageguard.Count(count)
	}
	r.arrives = s.now.Add(1 + time.Duration(s.Int64N(int64(s.latency))))
	return r.arrives
}

func (s *simulation) write(c *client) {
	c.turn++
	w := &storageguard.Write{At: s.now, Writer: c.name, Home: c.name, Namespace: c.name, Resource: c.resource, Stored: c.size, Objects: 1}
	w.Class, w.Guessed = c.class, c.guessed
	if c.accounts > 1 {
		w.Writer = fmt.Sprint(c.name, c.turn%c.accounts)
	}
	if c.namespaces > 1 {
		w.Namespace = fmt.Sprint(c.name, c.turn%c.namespaces)
	}
	if c.rewrites && c.objects > 0 {
		w.Replaced, w.Objects = c.size, 0
	}
	r := s.replicas[s.IntN(len(s.replicas))]
	if verdict := r.Admit(w); verdict.Cause != "" {
		c.refused[verdict.Cause]++
		c.next = s.now.Add(cmp.Or(verdict.Wait, time.Minute))
		if s.onRefusal != nil {
			s.onRefusal(c, verdict)
		}
		return
	}

	s.etcd.Write(c.resource, w.Replaced, w.Stored)
	c.stored, c.objects = c.stored+int64(c.size), c.objects+w.Objects
	if c.churns {
		w.Class, w.Stored, w.Replaced, w.Objects = storageguard.CleanUp, 0, c.size, -1
		r.Admit(w)
		s.cleanUp(c)
	}
	if c.next = s.now.Add(time.Duration(float64(c.size) / c.rate * float64(time.Second))); c.total > 0 && c.stored >= c.total {
		c.next = s.now.Add(1000 * day)
	}
}

func pick[T any](s *simulation, choices ...T) T { return choices[s.IntN(len(choices))] }

// drawCluster returns one with any number of replicas and members, and readings of any quality.
func drawCluster(seed uint64) *simulation {
	dice := simulate(seed, 1)
	s := simulate(seed, pick(dice, 1, 1, 3), pick(dice, []int64{0}, []int64{0}, []int64{quota * 6 / 10, quota / 2, quota * 4 / 10})...)
	s.latency, s.lost, s.countsOnly = pick(s, 300*time.Millisecond, 10*time.Second), pick(s, 0, 0, 0.3, 0.99), pick(s, false, false, true)
	return s
}

// drawClient returns a flood, a leak, a restore, a clean-up, a loop on scale or on Leases, or a steady controller.
func (s *simulation) drawClient() *client {
	c := &client{
		name: fmt.Sprint("client-", s.Uint32()), resource: pick(s, "secrets", "configmaps", "widgets.example.com"),
		accounts: pick(s, 1, 1, 40, 200), namespaces: pick(s, 1, 1, 200), size: pick(s, 100_000, 400_000, 900_000, 1_500_000),
	}
	switch s.IntN(6) {
	case 0:
		c.rate, c.rewrites, c.churns = floodRate, s.IntN(3) == 0, s.IntN(4) == 0
	case 1:
		c.rate, c.size = perDay(pick(s, 0.01, 0.1, 1)), pick(s, 2400, 15_000, c.size)
	case 2:
		c.rate, c.size, c.total = floodRate/4, pick(s, 2400, 50_000), int64(quota*pick(s, 0.05, 0.3))
	case 3:
		c.rate, c.rewrites, c.class, c.accounts, c.total = floodRate, true, storageguard.CleanUp, 1, quota*8/10
	case 4:
		if c.rate, c.rewrites, c.guessed = floodRate, true, s.IntN(2) == 0; !c.guessed {
			c.size, c.class, c.total = 4000, storageguard.Renewal, quota
		}
	default:
		c.rate, c.rewrites = perDay(pick(s, 0.1, 1, 5)), true
	}
	return c
}

// runMix starts, stops and cleans up after clients, a few times a day.
func (s *simulation) runMix(span time.Duration) {
	var drawn []*client
	for end := s.now.Add(span); s.now.Before(end); s.run(time.Duration(s.Int64N(int64(8 * time.Hour)))) {
		if len(drawn) == 0 || len(drawn) < 6 && s.IntN(2) == 0 {
			drawn = append(drawn, s.drawClient())
			s.add(drawn[len(drawn)-1])
			continue
		}
		i := s.IntN(len(drawn))
		s.stop(drawn[i])
		if s.IntN(3) > 0 {
			s.cleanUp(drawn[i])
		}
		drawn = slices.Delete(drawn, i, i+1)
	}
}
