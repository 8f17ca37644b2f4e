package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/counts"
	"sluice.dev/sluice/internal/testkit/healthtest"
	"sluice.dev/sluice/internal/testkit/testproc"
	"sluice.dev/sluice/limiter"
	"sluice.dev/sluice/limiter/valkey"
	"sluice.dev/sluice/test/internal/cluster"
)

const valkeyCallers = 64

func benchValkey(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	port := testproc.FreePort()
	server, err := testproc.Start(dir, nil, "valkey-server", "--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--save", "")
	if err != nil {
		return err
	}
	defer server.Kill()

	// This is the store as sluice serve wraps it.
	shared, err := valkey.New(valkey.Options{URL: "valkey://" + testproc.Address(port), Installation: "bench", Timeout: counts.SharedTimeout})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	store := &counts.Failover{Shared: shared, Local: limiter.NewMemory(limiter.MemoryOptions{}), Replicas: (&healthtest.Cluster{}).NewReplica("bench", clock.RealClock{})}
	go store.Run(ctx)
	if err := awaitShared(ctx, store); err != nil {
		return err
	}
	errorsBefore := store.Errors()
	client := redis.NewClient(&redis.Options{Addr: testproc.Address(port), PoolSize: valkeyCallers})
	defer func() { _ = client.Close() }()
	peer := redis_rate.NewLimiter(client)

	for _, work := range []struct {
		title               string
		limits, limit, keys int
		admitted            bool
	}{
		{"one limit", 1, 100_000, 10_000, true}, {"three limits", 3, 100_000, 10_000, true}, {"a client that is already refused", 1, 1, 1, false},
	} {
		groups := []string{work.title, "second", "third"}[:work.limits]
		key := func() string { return strconv.Itoa(rand.IntN(work.keys)) }
		ourCaller := func(want bool) func(int) error {
			checks := make([]limiter.Check, len(groups))
			return func(int) error {
				for i, group := range groups {
					checks[i] = limiter.Check{Group: group, Key: key(), Limit: limiter.Limit{Requests: work.limit, Period: 24 * time.Hour}}
				}
				verdict, err := store.Take(ctx, checks, 1)
				return expect(want, verdict.Admitted(), err)
			}
		}
		peerCaller := func(want bool) func(int) error {
			return func(int) error {
				for _, group := range groups {
					result, err := peer.Allow(ctx, group+key(), redis_rate.Limit{Rate: work.limit, Burst: work.limit, Period: 24 * time.Hour})
					if err := expect(want, err == nil && result.Allowed == 1, err); err != nil {
						return err
					}
				}
				return nil
			}
		}
		// The first call is always admitted. It spends all of a limit of one.
		if err := errors.Join(ourCaller(true)(0), peerCaller(true)(0)); err != nil {
			return err
		}
		if err := compare(ctx, "Valkey, 64 callers, "+work.title, "k/s", 7,
			rate("Sluice", 1e3, valkeyCallers, time.Second, func(int) func(int) error { return ourCaller(work.admitted) }),
			rate("redis_rate", 1e3, valkeyCallers, time.Second, func(int) func(int) error { return peerCaller(work.admitted) }),
		); err != nil {
			return err
		}
	}
	if store.Errors() > errorsBefore {
		return errors.New("the store failed, so some decisions were made in memory")
	}
	return benchFreeze(ctx, store, server)
}

func awaitShared(ctx context.Context, store *counts.Failover) error {
	return cluster.Await(ctx, func() error {
		if !store.Tried() || store.Down() {
			return errors.New("the store is not connected")
		}
		return nil
	})
}

// benchFreeze times the decisions that meet a frozen server.
func benchFreeze(ctx context.Context, store *counts.Failover, server *testproc.Process) error {
	slowest := func() (float64, error) {
		longest := make([]time.Duration, valkeyCallers)
		var group errgroup.Group
		for caller := range longest {
			group.Go(func() error {
				began := time.Now()
				_, err := store.Take(ctx, []limiter.Check{{Limit: limiter.Limit{Requests: 1_000_000, Period: time.Second}}}, 1)
				longest[caller] = time.Since(began)
				return err
			})
		}
		err := group.Wait()
		return slices.Max(longest).Seconds() * 1e3, err
	}
	var known []float64
	err := compare(ctx, "Valkey frozen, the slowest of 64 decisions", "ms", 5, contender{"as it freezes", func() (float64, error) {
		if err := awaitShared(ctx, store); err != nil {
			return 0, err
		}
		server.Signal(syscall.SIGSTOP)
		defer server.Signal(syscall.SIGCONT)
		first, err := slowest()
		if err == nil && !store.Down() {
			err = errors.New("the store has not noticed that the server is frozen")
		}
		next, nextErr := slowest()
		known = append(known, next)
		return first, errors.Join(err, nextErr)
	}})
	if err == nil {
		fmt.Printf("  once that is known  %.3f ms\n", median(known))
	}
	return err
}
