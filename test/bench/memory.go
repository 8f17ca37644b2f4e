package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	ulule "github.com/ulule/limiter/v3"
	ululememory "github.com/ulule/limiter/v3/drivers/store/memory"
	xrate "golang.org/x/time/rate"

	"sluice.dev/sluice/limiter"
)

const (
	keyCount    = 100_000
	memoryLimit = 1_000_000

	// Spread over the keys, the limit admits every call. One hot key soon
	// passes it in the long period, and never does in the short one.
	longPeriod, shortPeriod = 24 * time.Hour, 10 * time.Millisecond
)

// A library makes an empty limiter, which makes a function for each caller.
type library struct {
	name string
	open func(ctx context.Context, period time.Duration) (newCaller func() takeFunc, err error)
}

type takeFunc func(key string) error

func shared(take takeFunc) func() takeFunc { return func() takeFunc { return take } }

func ours(name string, algorithm limiter.Algorithm, options limiter.MemoryOptions) library {
	return library{name, func(ctx context.Context, period time.Duration) (func() takeFunc, error) {
		store := limiter.NewMemory(options)
		return func() takeFunc {
			checks := []limiter.Check{{Group: "policy", Limit: limiter.Limit{
				Algorithm: algorithm, Requests: memoryLimit, Period: period, MaxDelay: period,
			}}}
			return func(key string) error {
				checks[0].Key = key
				_, err := store.Take(ctx, checks, 1)
				return err
			}
		}, nil
	}}
}

func peers() []library {
	return []library{
		{"x/time/rate in a sync.Map", func(_ context.Context, period time.Duration) (func() takeFunc, error) {
			var limiters sync.Map
			return shared(func(key string) error {
				l, ok := limiters.Load(key)
				if !ok {
					l, _ = limiters.LoadOrStore(key, xrate.NewLimiter(xrate.Every(period/memoryLimit), memoryLimit))
				}
				l.(*xrate.Limiter).Allow()
				return nil
			}), nil
		}},
		{"sethvargo/go-limiter", func(ctx context.Context, period time.Duration) (func() takeFunc, error) {
			store, err := memorystore.New(&memorystore.Config{Tokens: memoryLimit, Interval: period})
			return shared(func(key string) error {
				_, _, _, _, err := store.Take(ctx, key)
				return err
			}), err
		}},
		{"throttled", func(ctx context.Context, period time.Duration) (func() takeFunc, error) {
			store, err := memstore.NewCtx(0)
			if err != nil {
				return nil, err
			}
			l, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{MaxRate: throttled.PerDuration(memoryLimit, period), MaxBurst: memoryLimit})
			if err != nil {
				return nil, err
			}
			l.SetMaxCASAttemptsLimit(1000)
			return shared(func(key string) error {
				_, _, err := l.RateLimitCtx(ctx, key, 1)
				return err
			}), nil
		}},
		{"ulule/limiter", func(ctx context.Context, period time.Duration) (func() takeFunc, error) {
			l := ulule.New(ululememory.NewStore(), ulule.Rate{Limit: memoryLimit, Period: period})
			return shared(func(key string) error {
				_, err := l.Get(ctx, key)
				return err
			}), nil
		}},
	}
}

func benchMemory(ctx context.Context) error {
	keys := make([]string, keyCount)
	for i := range keys {
		keys[i] = fmt.Sprintf("system:serviceaccount:team-%d:runner", i)
	}
	// A server has just decoded its key, so the key is in cache and the bucket
	// is not. Copies that lie in the order of their use do the same.
	arrivals, scattered := make([]string, keyCount), make([]string, keyCount)
	for i, key := range rand.Perm(keyCount) {
		arrivals[i], scattered[i] = strings.Clone(keys[key]), keys[key]
	}
	var plain limiter.MemoryOptions
	libraries := append(append([]library{ours("Sluice, TokenBucket", limiter.TokenBucket, plain)}, peers()...),
		ours("Sluice, with a checkpoint", limiter.TokenBucket, limiter.MemoryOptions{Portable: true}), ours("Sluice, LeakyBucket", limiter.LeakyBucket, plain),
		ours("Sluice, FixedWindow", limiter.FixedWindow, plain), ours("Sluice, SlidingWindow", limiter.SlidingWindow, plain))

	fmt.Println("\nIn memory, with 100,000 keys")
	var spread, cold, hot, flood []contender
	for _, l := range libraries {
		before := liveHeap()
		newCaller, err := l.open(ctx, longPeriod)
		if err != nil {
			return err
		}
		take := newCaller()
		for _, key := range keys {
			if err := take(key); err != nil {
				return err
			}
		}
		fmt.Printf("  %-27s%4d bytes a bucket, %v allocations a call\n", l.name, (liveHeap()-before)/keyCount,
			testing.AllocsPerRun(1000, func() { _ = take(keys[1]) }))

		newGenerousCaller, err := l.open(ctx, shortPeriod)
		if err != nil {
			return err
		}
		over := func(newCaller func() takeFunc, keys []string) contender {
			return rate(l.name, 1e6, runtime.GOMAXPROCS(0), 300*time.Millisecond, func(int) func(int) error {
				take, first := newCaller(), rand.IntN(len(keys))
				return func(n int) error { return take(keys[(first+n)%len(keys)]) }
			})
		}
		spread, cold = append(spread, over(newCaller, arrivals)), append(cold, over(newCaller, scattered))
		hot, flood = append(hot, over(newGenerousCaller, keys[:1])), append(flood, over(newCaller, keys[:1]))
	}
	if err := compare(ctx, "In memory, 100,000 keys at random, a caller for each core", "M/s", 15, spread...); err != nil {
		return err
	}
	if err := compare(ctx, "The same, with the text of each key out of cache too", "M/s", 21, cold[:6]...); err != nil {
		return err
	}
	if err := compare(ctx, "In memory, one hot key within its limit", "M/s", 9, hot...); err != nil {
		return err
	}
	return compare(ctx, "In memory, one hot key that floods past its limit", "M/s", 9, flood...)
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
