package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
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

	memorySample = 300 * time.Millisecond

	// Spread over the keys, the limit admits every call. One hot key soon
	// passes it in the long period, and never does in the short one.
	longPeriod, shortPeriod = 24 * time.Hour, 10 * time.Millisecond
)

// A library makes an empty limiter, which makes a function for each caller.
type library struct {
	name string
	open func(ctx context.Context, period time.Duration) (newCaller func() takeFunc, err error)
}

type takeFunc func(key string) (admitted bool, err error)

func shared(take takeFunc) func() takeFunc { return func() takeFunc { return take } }

func ours(name string, algorithm limiter.Algorithm, options limiter.MemoryOptions) library {
	return library{name, func(ctx context.Context, period time.Duration) (func() takeFunc, error) {
		store := limiter.NewMemory(options)
		return func() takeFunc {
			checks := []limiter.Check{{Group: "policy", Limit: limiter.Limit{
				Algorithm: algorithm, Requests: memoryLimit, Period: period, MaxDelay: period,
			}}}
			return func(key string) (bool, error) {
				checks[0].Key = key
				verdict, err := store.Take(ctx, checks, 1)
				return verdict.Admitted(), err
			}
		}, nil
	}}
}

func peers() []library {
	return []library{
		{"x/time/rate in a sync.Map", func(_ context.Context, period time.Duration) (func() takeFunc, error) {
			var limiters sync.Map
			return shared(func(key string) (bool, error) {
				l, ok := limiters.Load(key)
				if !ok {
					l, _ = limiters.LoadOrStore(key, xrate.NewLimiter(xrate.Every(period/memoryLimit), memoryLimit))
				}
				return l.(*xrate.Limiter).Allow(), nil
			}), nil
		}},
		{"sethvargo/go-limiter", func(ctx context.Context, period time.Duration) (func() takeFunc, error) {
			store, err := memorystore.New(&memorystore.Config{Tokens: memoryLimit, Interval: period})
			return shared(func(key string) (bool, error) {
				_, _, _, admitted, err := store.Take(ctx, key)
				return admitted, err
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
			return shared(func(key string) (bool, error) {
				limited, _, err := l.RateLimitCtx(ctx, key, 1)
				return !limited, err
			}), nil
		}},
		{"ulule/limiter", func(ctx context.Context, period time.Duration) (func() takeFunc, error) {
			l := ulule.New(ululememory.NewStore(), ulule.Rate{Limit: memoryLimit, Period: period})
			return shared(func(key string) (bool, error) {
				result, err := l.Get(ctx, key)
				return !result.Reached, err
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
			admitted, err := take(key)
			if err := expect(true, admitted, err); err != nil {
				return err
			}
		}
		fmt.Printf("  %-27s%4d bytes a bucket, %v allocations a call\n", l.name, (liveHeap()-before)/keyCount,
			testing.AllocsPerRun(1000, func() { _, _ = take(keys[1]) }))

		newGenerousCaller, err := l.open(ctx, shortPeriod)
		if err != nil {
			return err
		}
		spread, cold = append(spread, admitRate(l.name, newCaller, arrivals)), append(cold, admitRate(l.name, newCaller, scattered))
		hot, flood = append(hot, admitRate(l.name, newGenerousCaller, keys[:1])), append(flood, refuseRate(l.name, newCaller, keys[0]))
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

// admitRate times calls for some keys in turn, every one of which must be admitted.
func admitRate(name string, newCaller func() takeFunc, keys []string) contender {
	return rate(name, 1e6, runtime.GOMAXPROCS(0), memorySample, func(int) func(int) error {
		take, first := newCaller(), rand.IntN(len(keys))
		return func(n int) error {
			admitted, err := take(keys[(first+n)%len(keys)])
			return expect(true, admitted, err)
		}
	})
}

// refuseRate spends the budget of a key, and then times calls for it. These must all be
// refused, but for the few that the budget regains during a sample.
func refuseRate(name string, newCaller func() takeFunc, key string) contender {
	var passed atomic.Int64
	timed := rate(name, 1e6, runtime.GOMAXPROCS(0), memorySample, func(int) func(int) error {
		take := newCaller()
		return func(int) error {
			admitted, err := take(key)
			if admitted {
				passed.Add(1)
			}
			return err
		}
	})
	return contender{name, func() (float64, error) {
		if err := spend(newCaller(), key); err != nil {
			return 0, err
		}
		passed.Store(0)
		began := time.Now()
		sample, err := timed.measure()
		// Each end of the sample can round the refill up by one.
		if regained := 2 + int64(time.Since(began)/(longPeriod/memoryLimit)); err == nil && passed.Load() > regained {
			err = fmt.Errorf("a spent budget admitted %d calls, want %d at most", passed.Load(), regained)
		}
		return sample, err
	}}
}

// spend calls for a key until it is refused.
func spend(take takeFunc, key string) error {
	for range 2 * memoryLimit {
		if admitted, err := take(key); err != nil || !admitted {
			return err
		}
	}
	return errors.New("twice the limit was admitted, and no call was refused")
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
