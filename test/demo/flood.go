package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

const (
	column  = 100 * time.Millisecond
	columns = 60
)

func floodEach(ctx context.Context, c *cluster.Cluster) error {
	fmt.Println(`
Each service account may create 10 objects per 2s. One tries 40 a second, and its
neighbour 2 a second. A column is 100ms: a digit counts the creates that were
admitted in it, and x marks one in which all were refused.`)
	for _, algorithm := range []v1alpha1.Algorithm{
		v1alpha1.TokenBucket, v1alpha1.LeakyBucket, v1alpha1.FixedWindow, v1alpha1.SlidingWindow,
	} {
		if err := flood(ctx, c, algorithm); err != nil {
			return err
		}
	}
	return nil
}

func flood(ctx context.Context, c *cluster.Cluster, algorithm v1alpha1.Algorithm) error {
	namespace := strings.ToLower(string(algorithm))
	policy := &v1alpha1.RateLimitPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "creates"},
		Spec: v1alpha1.PolicySpec{
			Algorithm: algorithm, Limit: 10, Period: "2s",
			Subjects: []v1alpha1.Subject{{Kind: v1alpha1.SubjectServiceAccount, Name: "*"}},
		},
	}
	if err := c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); err != nil {
		return err
	}
	runaway, err := newClient(ctx, c, namespace, "runaway")
	if err != nil {
		return err
	}
	neighbour, err := newClient(ctx, c, namespace, "neighbour")
	if err != nil {
		return err
	}
	if err := c.Client.Create(ctx, policy); err != nil {
		return err
	}
	if err := c.AwaitReady(ctx, policy); err != nil {
		return err
	}

	var wg sync.WaitGroup
	wg.Go(func() { runaway.send(ctx, 25*time.Millisecond) })
	wg.Go(func() { neighbour.send(ctx, 500*time.Millisecond) })
	wg.Wait()
	if err := errors.Join(runaway.failure, neighbour.failure, ctx.Err()); err != nil {
		return err
	}
	fmt.Printf("\n%-14s0s        1s        2s        3s        4s        5s        6s\n%s\n%s\n  %v\n",
		algorithm, runaway, neighbour, runaway.refusal)
	return nil
}

// A client records what became of its creates, by the column in which each was answered.
type client struct {
	name   string
	writer *cluster.Writer

	mu                sync.Mutex
	admitted, refused map[int]int
	refusal, failure  error
}

func newClient(ctx context.Context, c *cluster.Cluster, namespace, name string) (*client, error) {
	config, err := c.AddWriter(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	writer, err := cluster.NewWriter(config, namespace)
	return &client{name: name, writer: writer, admitted: map[int]int{}, refused: map[int]int{}}, err
}

func (c *client) send(ctx context.Context, interval time.Duration) {
	var wg sync.WaitGroup
	defer wg.Wait()
	ticks := time.Tick(interval)
	for start := time.Now(); time.Since(start) < columns*column && ctx.Err() == nil; <-ticks {
		wg.Go(func() {
			err := c.writer.Create(ctx)
			at := int(time.Since(start) / column)
			c.mu.Lock()
			defer c.mu.Unlock()
			switch {
			case err == nil:
				c.admitted[at]++
			case apierrors.IsTooManyRequests(err):
				c.refused[at]++
				c.refusal = err
			default:
				c.failure = err
			}
		})
	}
}

func (c *client) String() string {
	const tail = 11 // a leaky bucket answers up to a second late
	line := []byte(strings.Repeat(" ", columns+tail))
	var admitted, refused int
	for at, n := range c.refused {
		line[min(at, len(line)-1)], refused = 'x', refused+n
	}
	for at, n := range c.admitted {
		line[min(at, len(line)-1)], admitted = "0123456789"[min(n, 9)], admitted+n
	}
	return fmt.Sprintf("  %-12s%s%3d admitted, %3d refused", c.name, line, admitted, refused)
}
