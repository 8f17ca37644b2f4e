package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

const (
	soakMinutes = 10
	steadyUsers = 8
)

// soak floods one namespace with ever new users, and another with a few that
// must each get exactly a limit that rises every second.
func soak(ctx context.Context, c *cluster.Cluster) error {
	replicas, err := c.StartReplicas(ctx, 1)
	if err != nil {
		return err
	}
	replica, churn, steady := replicas[0], generous("churn", "p"), generous("steady", "p")
	churn.Spec.Limit, churn.Spec.Period = 1, "1m"
	steady.Spec.Algorithm, steady.Spec.Limit, steady.Spec.Period = v1alpha1.SlidingWindow, 100, "24h"
	if err := errors.Join(addNamespace(ctx, c, "churn"), addNamespace(ctx, c, "steady"), apply(ctx, c, churn), apply(ctx, c, steady)); err != nil {
		return err
	}
	caller, err := c.NewCaller(ctx, replica)
	if err != nil {
		return err
	}

	var reviews, newUsers atomic.Int64
	var admitted [steadyUsers]atomic.Int64
	flood := func(length time.Duration) error {
		calls, _, err := repeat(steadyUsers, length, func(user int) func(int) error {
			var review []byte
			return func(n int) error {
				if n%3 == 0 {
					review = cluster.Review("churn", fmt.Sprint("user-", newUsers.Add(1)), "")
				}
				if n%3 < 2 { // a new user gets one, and is then refused
					_, err := caller.Post(review)
					return err
				}
				allowed, err := caller.Post(cluster.Review("steady", fmt.Sprint("user-", user), ""))
				if allowed {
					admitted[user].Add(1)
				}
				return err
			}
		})
		reviews.Add(calls)
		return err
	}
	edit := func(p *v1alpha1.RateLimitPolicy, spec string) error {
		return c.Client.Patch(ctx, p, client.RawPatch(types.MergePatchType, []byte(`{"spec":{`+spec+`}}`)))
	}

	var heap, goroutines []float64
	fmt.Println("\nminute   reviews   buckets   evicted   live heap MiB   goroutines")
	for second := 1; second <= 60*soakMinutes; second++ {
		err := errors.Join(edit(steady, fmt.Sprint(`"limit":`, 100+10*second)), flood(time.Second))
		if second%120 == 5 { // which drops all its buckets
			err = errors.Join(err, edit(churn, fmt.Sprintf(`"period":"%dm"`, 2+second/120)))
		}
		if second%60 == 0 {
			scrape, scrapeErr := replica.Scrape()
			read := func(name string) float64 {
				value, _ := cluster.SumOf(scrape, name) // scrapeErr tells of a failure
				return value
			}
			fmt.Printf("%6d %9d %9.0f %9.0f %15.1f %12.0f\n", second/60, reviews.Load(), read("sluice_buckets"),
				read("sluice_bucket_evictions_total"), read("go_gc_heap_live_bytes")/(1<<20), read("go_goroutines"))
			heap, goroutines = append(heap, read("go_gc_heap_live_bytes")), append(goroutines, read("go_goroutines"))
			err = errors.Join(err, scrapeErr)
		}
		if err != nil {
			return err
		}
	}

	if err := errors.Join(c.AwaitReady(ctx, steady), flood(time.Second)); err != nil {
		return err
	}
	for user := range admitted {
		if got := admitted[user].Load(); got != int64(steady.Spec.Limit) {
			return fmt.Errorf("user-%d was admitted %d times under a limit of %d", user, got, steady.Spec.Limit)
		}
	}
	for name, samples := range map[string][]float64{"the heap": heap, "the number of goroutines": goroutines} {
		if slices.Max(samples[soakMinutes/2:]) > 1.25*slices.Max(samples[:soakMinutes/2]) {
			return fmt.Errorf("%s has grown by over a quarter in the second half", name)
		}
	}
	peak, err := replica.PeakMemory()
	fmt.Printf("Each of %d steady users got exactly %d, beside %d new ones. Peak memory %d MiB.\n", steadyUsers, steady.Spec.Limit, newUsers.Load(), peak>>20)
	return err
}
