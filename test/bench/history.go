package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/test/internal/cluster"
)

// storeFullHistory stores 14 days in which every span has more writers than it has room for.
func storeFullHistory(ctx context.Context, c *cluster.Cluster) error {
	var h history.History
	now := time.Now().Truncate(history.Step)
	for at := now.Add(-history.Retention); at.Before(now); at = at.Add(history.Step) {
		span := history.Span{Start: at, Seconds: int(history.Step.Seconds())}
		rows := 50
		if now.Sub(at) <= time.Hour {
			rows = history.RecentRows
		}
		for i := range rows {
			namespace := "team-" + strings.ToLower(rand.Text()[:8])
			span.Flows = append(span.Flows, history.Flow{
				Key:    history.Key{Writer: "system:serviceaccount:" + namespace + ":runner", Namespace: namespace, Resource: "configmaps"},
				Counts: history.Counts{Writes: int64(1 + i), Bytes: int64(1000 * i)},
			})
		}
		h.Spans = append(h.Spans, span)
	}
	h.Watched = history.Intervals{{From: h.Spans[0].Start, To: now}}

	configMaps := c.Core.CoreV1().ConfigMaps(cluster.Namespace)
	stored, err := configMaps.Get(ctx, history.NameFor(cluster.Release), metav1.GetOptions{})
	if err != nil {
		return err
	}
	h.Encode(now, stored)
	fmt.Printf("\nThe history takes %d KiB.\n", stored.Size()>>10)
	_, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{})
	return err
}

// timeStatus times the whole command, which asks the replica and reads the history.
func timeStatus(ctx context.Context, c *cluster.Cluster, want string) error {
	return compare(ctx, "The command", "s", 5, contender{"sluice status", func() (float64, error) {
		began := time.Now()
		screen, err := c.Run("", c.Binary, "status")
		if err == nil && !strings.Contains(screen, want) {
			err = fmt.Errorf("the status does not say %q: %s", want, screen)
		}
		return time.Since(began).Seconds(), err
	}})
}
