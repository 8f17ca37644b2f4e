package main

import (
	"context"
	"fmt"
	"time"

	"sluice.dev/sluice/test/internal/cluster"
	"sluice.dev/sluice/test/internal/incident"
)

// measureConfinement floods the API server from a frozen account, with and without
// --confine. The two take turns, so that other load falls on both.
func measureConfinement(ctx context.Context, c *cluster.Cluster) error {
	const rounds = 2
	bounds := incident.Bounds{Clients: 300, Attempts: 100_000, Time: 10 * time.Second}

	if err := startSluice(ctx, c); err != nil {
		return err
	}
	if _, err := incident.EnforcePolicies(ctx, c); err != nil {
		return err
	}
	neighbour, err := newBystander(ctx, c)
	if err != nil {
		return err
	}
	runaway, err := newAccount(ctx, c, "team-a", "runaway")
	if err != nil {
		return err
	}

	fmt.Printf("\nA frozen account creates from %d clients for %s, and never waits after a refusal.\n", bounds.Clients, bounds.Time)
	for range rounds {
		for _, confined := range []bool{true, false} {
			if err := freeze(ctx, c, runaway, confined); err != nil {
				return err
			}
			stopWriting := neighbour.start(ctx)
			result := incident.Repeat(ctx, bounds, func(ctx context.Context, _ int) error { return runaway.Create(ctx) })
			fmt.Printf("--confine=%-5t %d stored, %d refused, %d failed. A bystander's writes: %v\n", confined, result.Passed, result.Refused, result.Failed, stopWriting())
			if _, err := c.Run("", c.Binary, "unfreeze", "--serviceaccount", "team-a:runaway"); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// freeze waits until the API server has put the runaway into its priority level.
func freeze(ctx context.Context, c *cluster.Cluster, runaway *cluster.Writer, confined bool) error {
	_, err := c.Run("", c.Binary, "freeze", "--serviceaccount", "team-a:runaway", "--for", "30m", fmt.Sprint("--confine=", confined))
	level := incident.UsualLevel
	if err == nil && confined {
		level, err = incident.ConfinedLevel(c)
	}
	if err != nil {
		return err
	}
	return incident.AwaitLevel(ctx, c, runaway, level)
}
