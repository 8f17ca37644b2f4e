package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

// benchStart times a restart, when the policies have their status.
func benchStart(ctx context.Context, c *cluster.Cluster) error {
	const perNamespace = 10
	made := 0
	for _, count := range []int{1000, 10_000} {
		var group errgroup.Group
		group.SetLimit(8)
		for ; made < count; made += perNamespace {
			namespace := fmt.Sprint("team-", made)
			group.Go(func() error {
				err := addNamespace(ctx, c, namespace)
				for i := range perNamespace {
					err = errors.Join(err, c.Client.Create(ctx, generous(namespace, fmt.Sprint("p", i))))
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if err := settle(ctx, c, count); err != nil {
			return err
		}

		var memory []float64
		err := compare(ctx, fmt.Sprintf("Starting with %d policies", count), "s", 5, contender{"until /readyz", func() (float64, error) {
			began := time.Now()
			replicas, err := c.StartReplicas(ctx, 1)
			if err != nil {
				return 0, err
			}
			defer shutDown(replicas[0])
			took := time.Since(began)
			peak, err := replicas[0].PeakMemory()
			memory = append(memory, float64(peak>>20))
			return took.Seconds(), err
		}})
		if err != nil {
			return err
		}
		fmt.Printf("  peak memory    %.0f MiB\n", median(memory))
	}
	return nil
}

// settle runs a replica until every policy has its status, and reports what it uses at rest.
func settle(ctx context.Context, c *cluster.Cluster, count int) error {
	replicas, err := c.StartReplicas(ctx, 1)
	if err != nil {
		return err
	}
	defer shutDown(replicas[0])
	began := time.Now()
	if err := wait.PollUntilContextTimeout(ctx, 2*time.Second, 15*time.Minute, true, func(context.Context) (bool, error) {
		var policies v1alpha1.RateLimitPolicyList
		err := c.Client.List(ctx, &policies)
		return !slices.ContainsFunc(policies.Items, func(p v1alpha1.RateLimitPolicy) bool {
			return !meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ConditionReady) || meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionDegraded) == nil
		}), err
	}); err != nil {
		return err
	}
	took := time.Since(began)
	const rest = 100 * time.Second // which has one reading of the API server's metrics
	used, err := cpuDuring(replicas[0].PID(), func() error { time.Sleep(rest); return nil })
	if err != nil {
		return err
	}
	peak, err := replicas[0].PeakMemory()
	fmt.Printf("\nWith %d policies: the new ones Ready in %.0f s; then %.2f%% of a core at rest; peak memory %d MiB\n",
		count, took.Seconds(), 100*used.Seconds()/rest.Seconds(), peak>>20)
	return errors.Join(err, timeStatus(ctx, c, "Sluice is enforcing."))
}

// shutDown lets a replica save, so that the next one does not start after a crash.
func shutDown(replica *cluster.Replica) {
	replica.Terminate()
	<-replica.Exited()
}
