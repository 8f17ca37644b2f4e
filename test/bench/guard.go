package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

// benchGuard measures what the storage guard adds to one policy that matches the same writes.
func benchGuard(ctx context.Context, c *cluster.Cluster) error {
	replica, err := startDialledDirectly(ctx, c)
	if err != nil {
		return err
	}
	p, err := startPeer(ctx, c)
	if err != nil {
		return err
	}
	writers, err := addWriters(ctx, c, admitting)
	if err != nil {
		return err
	}
	review, err := p.capturePod(ctx)
	everywhere := &v1alpha1.ClusterRateLimitPolicy{ObjectMeta: metav1.ObjectMeta{Name: "generous"}, Spec: generous("", "").Spec}
	if err := errors.Join(err, apply(ctx, c, everywhere)); err != nil {
		return err
	}
	sluice, err := c.NewCaller(ctx, replica)
	if err != nil {
		return err
	}

	both := func(work contender) []contender {
		with := func(name string, on bool) contender {
			return contender{name, func() (float64, error) {
				if err := setGuard(ctx, c, on); err != nil {
					return 0, err
				}
				return work.measure()
			}}
		}
		return []contender{with("with the storage guard", true), with("without it", false)}
	}
	creating := contender{measure: func() (float64, error) {
		times := make([]float64, 200)
		for i := range times {
			began := time.Now()
			if err := writers[admitting].Create(ctx); err != nil {
				return 0, err
			}
			times[i] = time.Since(began).Seconds() * 1e3
		}
		return median(times), nil
	}}
	if err := errors.Join(
		compare(ctx, "Server CPU for the review of a Pod's create", "µs", 11, both(reviewCPU("", replica.PID(), sluice, review, true))...),
		compare(ctx, "A create through the API server", "ms", 11, both(creating)...),
		setGuard(ctx, c, true),
	); err != nil {
		return err
	}

	const accounts, namespaces = 100_000, 10_000
	for i := range accounts {
		namespace := fmt.Sprint("team-", i%namespaces)
		admitted, err := sluice.Post(cluster.Review(namespace, fmt.Sprint("system:serviceaccount:", namespace, ":runner-", i), ""))
		if err := expect(true, admitted, err); err != nil {
			return err
		}
	}
	peak, err := replica.PeakMemory()
	fmt.Printf("\nWith the guard, %d writers and %d namespaces: peak memory %d MiB, with a limit of %d MiB\n", accounts, namespaces, peak>>20, replica.MemoryLimit>>20)
	return err
}

// setGuard waits until the API server has the registration that goes with a guard, or with none.
func setGuard(ctx context.Context, c *cluster.Cluster, on bool) error {
	// No review here is stored, so the guard must have room for all that it is told of.
	guard := &v1alpha1.StorageGuard{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.StorageGuardName},
		Spec:       v1alpha1.StorageGuardSpec{Quota: new(resource.MustParse("1Ti")), MaxObjects: 2_000_000_000},
	}
	if on {
		return errors.Join(client.IgnoreAlreadyExists(c.Client.Create(ctx, guard)), c.AwaitReady(ctx, guard))
	}
	return errors.Join(client.IgnoreNotFound(c.Client.Delete(ctx, guard)), cluster.Await(ctx, func() error {
		config, err := c.Core.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, cluster.Release, metav1.GetOptions{})
		if err == nil && len(config.Webhooks[0].Rules) > 1 {
			err = errors.New("the guard's rule is still registered")
		}
		return err
	}))
}
