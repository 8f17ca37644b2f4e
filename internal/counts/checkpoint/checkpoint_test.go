package checkpoint

import (
	"context"
	"errors"
	"os"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/testkit/healthtest"
	"sluice.dev/sluice/internal/testkit/policytest"
	"sluice.dev/sluice/limiter"
)

func TestCheckpoint(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Checkpoint")
}

// secrets holds one Secret, and counts its versions as an API server does.
type secrets struct {
	corev1client.SecretInterface
	data      []byte
	version   int
	saveError error
}

func (s *secrets) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{ResourceVersion: strconv.Itoa(s.version + 1)}, Data: map[string][]byte{dataKey: s.data}}, nil
}

func (s *secrets) Update(ctx context.Context, secret *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	if s.saveError != nil {
		return nil, s.saveError
	}
	if secret.ResourceVersion != strconv.Itoa(s.version+1) {
		return nil, apierrors.NewConflict(corev1.Resource("secrets"), secret.Name, errors.New("modified"))
	}
	s.data = secret.Data[dataKey]
	s.version++
	return s.Get(ctx, "", metav1.GetOptions{})
}

// A replica is a Checkpoint, and whether it is shutting down.
type replica struct {
	*Checkpoint
	draining bool
}

func (r *replica) faults() []health.Fault { return r.Replicas.View().Faults() }

func (r *replica) admitted(group, key string, limit limiter.Limit, tries int) (n int) {
	for range tries {
		if verdict, err := r.Memory.Take(context.Background(), []limiter.Check{{Group: group, Key: key, Limit: limit}}, 1); err == nil && verdict.Admitted() {
			n++
		}
	}
	return n
}

var _ = Describe("A checkpoint", func() {
	var (
		clock   *clocktesting.FakeClock
		stored  *secrets
		cluster *healthtest.Cluster
	)
	const interval = 10 * time.Second
	ctx, daily := context.Background(), limiter.Limit{Requests: 20, Period: 24 * time.Hour}
	run := func(span time.Duration, replicas ...*replica) {
		for range span / stepInterval {
			clock.Step(stepInterval)
			for _, r := range replicas {
				secret, _ := stored.Get(ctx, "", metav1.GetOptions{})
				_, _ = r.merge(secret) // as the watch does
				r.step(ctx)
			}
		}
	}
	start := func(restarted bool) *replica {
		r := &replica{}
		r.Checkpoint = &Checkpoint{
			Secrets: stored, Name: "c", Replicas: cluster.NewReplica("pod", clock), Draining: func() bool { return r.draining },
			Memory: limiter.NewMemory(limiter.MemoryOptions{Now: clock.Now, Portable: true}),
		}
		r.Replicas.Restarted = restarted
		Expect(r.Load(ctx)).To(Succeed())
		run(stepInterval, r)
		return r
	}
	lost := func(r *replica, text string) {
		GinkgoHelper()
		Expect(r.faults()).To(HaveExactElements(WithTransform(func(f health.Fault) string { return f.Cause.Reason() }, Equal("CountsLost"))))
		Expect(r.Replicas.Describe(&r.faults()[0])).To(ContainSubstring(text))
	}
	BeforeEach(func() { clock, stored, cluster = policytest.NewClock(), &secrets{}, &healthtest.Cluster{} })

	It("is saved once in 10 s under traffic, and not for budgets that refill sooner", func() {
		r := start(false)
		for i := range 60 {
			r.admitted("quick", "k", limiter.Limit{Requests: 5, Period: 10 * time.Second}, 5)
			if i >= 30 {
				r.admitted("slow", strconv.Itoa(i), daily, 1)
			} else {
				Expect(stored.version).To(Equal(1))
			}
			run(time.Second, r)
		}
		run(time.Minute, r)
		Expect(stored.version).To(Equal(1 + 4))
	})

	It("hands over in a rollout what the old replica admitted last, with no fault", func() {
		old := start(false)
		old.admitted("g", "k", daily, 5)
		run(interval, old)
		next := start(true)
		Expect(old.admitted("g", "k", daily, 12)).To(Equal(12))
		old.draining = true
		run(stepInterval, old, next)

		run(time.Minute, next)
		Expect(next.admitted("g", "k", daily, 20)).To(Equal(3))
		Expect(next.faults()).To(BeEmpty())
	})

	It("loses at most the last 10 s in a crash, and says when the last save was", func() {
		old := start(false)
		old.admitted("g", "k", daily, 15)
		run(interval, old)
		old.admitted("g", "k", daily, 2)
		old.Replicas.Update(func(own *health.Record) { own.Ready = clock.Now() })
		Expect(old.Replicas.Join(ctx)).To(Succeed())
		clock.Step(time.Second)

		next := start(true)
		Expect(next.admitted("g", "k", daily, 20)).To(Equal(5))
		Expect(next.Replicas.Join(ctx)).To(Succeed())
		lost(next, "the last save, which was at 2030-01-01T00:00:10Z")
	})

	It("saves a budget that needed more than 10 s to refill when it was charged", func() {
		brief := limiter.Limit{Algorithm: limiter.TokenBucket, Requests: 1, Period: 19 * time.Second}
		old := start(false)
		run(stepInterval, old)
		old.admitted("g", "k", brief, 1)
		run(interval, old)
		Expect(start(true).admitted("g", "k", brief, 1)).To(BeZero())
	})

	It("stays within 128 KiB, and names the policies whose budgets did not fit", func() {
		old := start(false)
		for i := range 10_000 {
			old.admitted("large/TokenBucket", strconv.Itoa(i), daily, 1)
		}
		old.admitted("small/TokenBucket", "k", daily, 21)
		old.draining = true
		run(stepInterval, old)
		Expect(len(stored.data)).To(BeNumerically("~", 120<<10, 5<<10))

		next := start(true)
		Expect(next.admitted("small/TokenBucket", "k", daily, 1)).To(BeZero())
		lost(next, strconv.Itoa(10_000+1-next.Memory.Len()))
		Expect(next.faults()[0].Policies).To(ConsistOf(types.UID("large")))
	})

	DescribeTable("that cannot be used stops nothing, and gives CountsLost", func(spoil func(), cause string) {
		start(false)
		spoil()
		lost(start(true), cause)
	},
		Entry("if it is damaged", func() { stored.data[len(stored.data)-1]++ }, "damaged"),
		Entry("if it is newer", func() { stored.data[0]++ }, "newer Sluice"),
		Entry("if it is empty", func() { stored.data = nil }, "no checkpoint"),
	)

	It("gives CountsLost while it cannot be written", func() {
		r := start(false)
		stored.saveError = errors.New("database space exceeded")
		r.admitted("g", "k", daily, 1)
		run(interval, r)
		lost(r, "database space exceeded")
	})

	It("is saved again after etcd is restored from an older snapshot", func() {
		r := start(false)
		snapshot := *stored
		for range 3 {
			r.admitted("g", "k", daily, 5)
			run(interval, r)
		}
		*stored = snapshot
		r.admitted("g", "k", daily, 1)
		run(interval, r)
		Expect(start(true).admitted("g", "k", daily, 20)).To(Equal(4))
	})

	// The fixture has 7 of 20 used under each algorithm, at the clock's start. It must never be made again.
	It("of version 1 opens whole", func() {
		var err error
		stored.data, err = os.ReadFile("testdata/v1.bin")
		Expect(err).NotTo(HaveOccurred())
		r := start(true)
		for algorithm := range limiter.SlidingWindow + 1 {
			limit := limiter.Limit{Algorithm: algorithm, Requests: 20, Period: 24 * time.Hour, MaxDelay: 24 * time.Hour}
			Expect(r.admitted("uid/group", "5:alice", limit, 20)).To(Equal(13), "algorithm %d", algorithm)
		}
		Expect(r.faults()).To(BeEmpty())
	})
})
