package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/test/internal/cluster"
)

// A bystander is a service account of another team, which does its ordinary work.
type bystander struct{ *cluster.Writer }

func newBystander(ctx context.Context, c *cluster.Cluster) (bystander, error) {
	writer, err := newAccount(ctx, c, "team-b", "bystander")
	return bystander{writer}, err
}

// newAccount makes a namespace, and a service account in it that writes with its own token.
func newAccount(ctx context.Context, c *cluster.Cluster, namespace, name string) (*cluster.Writer, error) {
	if err := c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); err != nil {
		return nil, err
	}
	config, err := c.AddWriter(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	return cluster.NewWriter(config, namespace)
}

// start creates four ConfigMaps a second, or fewer if they are slow, until it is stopped.
func (b bystander) start(ctx context.Context) (stop func() experience) {
	var e experience
	stopLoop := every(ctx, 250*time.Millisecond, func() {
		began := time.Now()
		if err := b.Create(ctx); err != nil {
			e.failed++
		}
		e.times = append(e.times, time.Since(began))
	})
	return func() experience {
		stopLoop()
		return e
	}
}

// An experience is how a bystander fared. It has at least one write.
type experience struct {
	times  []time.Duration
	failed int
}

func (e experience) String() string {
	times := slices.Sorted(slices.Values(e.times))
	return fmt.Sprintf("%d of %d failed, median %d ms, slowest %d ms",
		e.failed, len(times), times[len(times)/2].Milliseconds(), times[len(times)-1].Milliseconds())
}

// every calls a function at once and then at an interval. Its stop waits for a
// call that is under way.
func every(ctx context.Context, interval time.Duration, call func()) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var loop sync.WaitGroup
	loop.Go(func() {
		for ticks := time.Tick(interval); ; {
			call()
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
	})
	return func() { cancel(); loop.Wait() }
}
