package harness

import (
	"context"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/test/internal/cluster"
)

// Traffic is a few clients that create without pause.
type Traffic struct {
	Admitted, Refused atomic.Int64
	Stop              func()
}

// StartTraffic runs until Stop or the end of the spec. An error other than a refusal fails the spec.
func StartTraffic(w *cluster.Writer) *Traffic {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	t := &Traffic{Stop: func() { cancel(); wg.Wait() }}
	DeferCleanup(t.Stop)
	for range 2 {
		wg.Go(func() {
			defer GinkgoRecover()
			for ctx.Err() == nil {
				if Passes(w.Create(context.Background())) {
					t.Admitted.Add(1)
				} else {
					t.Refused.Add(1)
				}
			}
		})
	}
	t.Await(20)
	return t
}

// Await waits for so many more answers.
func (t *Traffic) Await(answers int64) {
	GinkgoHelper()
	total := func() int64 { return t.Admitted.Load() + t.Refused.Load() }
	Eventually(total).Should(BeNumerically(">=", total()+answers))
}

// CallerOf returns a direct caller of a replica's webhook.
func CallerOf(replica *cluster.Replica) *cluster.Caller {
	GinkgoHelper()
	caller := Must(Kube.NewCaller(context.Background(), replica))
	DeferCleanup(caller.Close)
	return caller
}

// Flood posts reviews from 8 clients, and returns how many were allowed.
func Flood(caller *cluster.Caller, reviews int, review func(i int) []byte) int {
	const clients = 8
	return Together(clients, func(first int) (allowed int) {
		for i := first; i < reviews; i += clients {
			if Must(caller.Post(review(i))) {
				allowed++
			}
		}
		return allowed
	})
}
