package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/test/internal/cluster"
)

// benchQuestions shows what one tenant's questions cost a bystander, beside as many plain dry runs.
func benchQuestions(ctx context.Context, c *cluster.Cluster) error {
	const budgets, connections, length = 8000, 250, 4 * time.Second
	replica, err := startDialledDirectly(ctx, c)
	if err != nil {
		return err
	}
	writers, err := addWriters(ctx, c, "tenant", "bystander")
	if err != nil {
		return err
	}
	if err := errors.Join(apply(ctx, c, generous("tenant", "creates")), apply(ctx, c, generous("bystander", "creates"))); err != nil {
		return err
	}
	caller, err := c.NewCaller(ctx, replica)
	if err != nil {
		return err
	}
	for i := range budgets {
		if _, err := caller.Post(cluster.Review("tenant", fmt.Sprint("user-", i), "")); err != nil {
			return err
		}
	}

	// A question gets a warning for its answer, and a plain dry run gets none.
	during := func(name string, metadata metav1.ObjectMeta, warnings int) contender {
		dryRun := func(int) error {
			result := writers["tenant"].CoreV1().RESTClient().Post().Namespace("tenant").Resource("configmaps").
				Param("dryRun", metav1.DryRunAll).WarningHandlerWithContext(rest.NoWarnings{}).Body(&corev1.ConfigMap{ObjectMeta: metadata}).Do(ctx)
			if result.Error() == nil && len(result.Warnings()) != warnings {
				return fmt.Errorf("%s: a dry run got %d warnings, want %d", name, len(result.Warnings()), warnings)
			}
			return result.Error()
		}
		return contender{name, func() (float64, error) {
			var flood errgroup.Group
			flood.Go(func() error {
				_, _, err := repeat(connections, length, func(int) func(int) error { return dryRun })
				return err
			})
			var waits []float64
			_, _, err := repeat(1, length, func(int) func(int) error {
				return func(int) error {
					time.Sleep(10 * time.Millisecond)
					began := time.Now()
					admitted, err := caller.Post(cluster.Review("bystander", "dev", ""))
					waits = append(waits, time.Since(began).Seconds()*1e3)
					return expect(true, admitted, err)
				}
			})
			return median(waits), errors.Join(err, flood.Wait())
		}}
	}
	question := metav1.ObjectMeta{Name: "dry", Labels: map[string]string{live.Key: "true"}, Annotations: map[string]string{live.Key: "{}"}}
	return compare(ctx, fmt.Sprintf("A bystander's review, while a tenant with %d budgets sends from %d connections", budgets, connections), "ms", 3,
		during("questions", question, 1), during("plain dry runs", metav1.ObjectMeta{Name: "dry"}, 0))
}
