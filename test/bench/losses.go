package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

// benchLosses measures what a policy in Losses costs in a cluster with very many workloads and claims.
func benchLosses(ctx context.Context, c *cluster.Cluster) error {
	const namespaces, inEach, inLargest = 900, 100, 10_000
	c.StopControllers() // they would take both cores to look after so many objects
	manifests := slices.Concat(cluster.Manifests(inLargest/2, cluster.DeploymentManifest, "app", "largest"), cluster.Manifests(inLargest/2, cluster.ClaimManifest, "data", "largest"))
	for i := range namespaces {
		namespace := fmt.Sprint("team-", i)
		manifests = slices.Concat(manifests, cluster.Manifests(inEach/2, cluster.DeploymentManifest, "app", namespace), cluster.Manifests(inEach/2, cluster.ClaimManifest, "data", namespace))
	}
	if err := c.StoreOld(ctx, manifests...); err != nil {
		return err
	}
	replica, err := startDialledDirectly(ctx, c)
	if err != nil {
		return err
	}

	began := time.Now()
	losses := &v1alpha1.ClusterRateLimitPolicy{ObjectMeta: metav1.ObjectMeta{Name: "losses"}, Spec: v1alpha1.PolicySpec{Unit: v1alpha1.UnitLosses, Limit: 350, Period: "1h"}}
	everywhere := &v1alpha1.ClusterRateLimitPolicy{ObjectMeta: metav1.ObjectMeta{Name: "generous"}, Spec: generous("", "").Spec}
	if err := apply(ctx, c, losses); err != nil {
		return err
	}
	loaded := time.Since(began)
	sluice, err := c.NewCaller(ctx, replica)
	if err := errors.Join(err, apply(ctx, c, everywhere)); err != nil {
		return err
	}

	timed := func(review []byte, want bool) (float64, error) {
		times := make([]float64, 1000)
		for i := range times {
			began := time.Now()
			admitted, err := sluice.Post(review)
			if err := expect(want, admitted, err); err != nil {
				return 0, err
			}
			times[i] = time.Since(began).Seconds() * 1e6
		}
		return median(times), nil
	}
	// Both rows have a second client that sends deletes without a pause, so they differ only in the pricing.
	beside := func(name string, review []byte) contender {
		return contender{name, func() (float64, error) {
			var other sync.WaitGroup
			running, stop := context.WithCancel(ctx)
			defer other.Wait()
			defer stop()
			other.Go(func() {
				for running.Err() == nil {
					_, _ = sluice.Post(review) // the table above has checked the answers
				}
			})
			return timed(cluster.Review(admitting, "bystander", ""), true)
		}}
	}
	largest, pod := deletion("script", "namespaces", "largest", "largest"), deletion("script", "pods", "largest", "app")
	if err := errors.Join(
		compare(ctx, "The review of a delete", "µs", 5,
			contender{"a namespace with 10,000 workloads and claims", func() (float64, error) { return timed(largest, false) }},
			contender{"one with 100", func() (float64, error) { return timed(deletion("script", "namespaces", "team-0", "team-0"), false) }},
			contender{"a pod", func() (float64, error) { return timed(pod, true) }}),
		compare(ctx, "The review of a bystander's create", "µs", 5, beside("while the largest namespace is priced", largest), beside("while pods are deleted", pod)),
	); err != nil {
		return err
	}
	peak, err := replica.PeakMemory()
	fmt.Printf("\nWith %d workloads and claims: Ready after %v, and peak memory %d MiB, with a limit of %d MiB\n",
		len(manifests), loaded.Round(time.Second), peak>>20, replica.MemoryLimit>>20)
	return err
}

// deletion returns the review of the delete of an old object.
func deletion(user, resource, namespace, name string) []byte {
	return fmt.Appendf(nil, `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{"uid":"1","resource":{"version":"v1","resource":%q},`+
		`"name":%[2]q,"namespace":%[3]q,"operation":"DELETE","userInfo":{"username":%[4]q},`+
		`"oldObject":{"metadata":{"name":%[2]q,"uid":%[2]q,"resourceVersion":"1","creationTimestamp":"2020-01-01T00:00:00Z"}}}}`, resource, name, namespace, user)
}
