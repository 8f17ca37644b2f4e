package storetest

import (
	"cmp"
	"context"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"sluice.dev/sluice/limiter"
)

func costsAndBalances(factory Factory) {
	DescribeTable("agree with the model for stacked checks", func(algorithm limiter.Algorithm) {
		Property(func(t *rapid.T) {
			r := newRig(NewWithT(t), factory)
			other := limiter.Algorithm(rapid.IntRange(0, 3).Draw(t, "other algorithm"))
			models := []*model{{Limit: DrawLimit(t, algorithm)}, {Limit: DrawLimit(t, other)}}
			for range 12 {
				r.elapsed += DrawPause(t, models[0].Limit)
				checks, admitted := make([]limiter.Check, len(models)), true
				for i, m := range models {
					checks[i] = limiter.Check{Group: strconv.Itoa(i), Limit: m.Limit, Balance: &limiter.Balance{}}
					if rapid.Bool().Draw(t, "has its own cost") {
						checks[i].Cost = DrawCost(t, m.Limit)
					}
					admitted = admitted && m.admits(r.elapsed, cmp.Or(checks[i].Cost, 1))
				}

				r.Expect(r.takeAll(checks, 1).Admitted()).To(Equal(admitted))
				for i, m := range models {
					if admitted {
						m.log = append(m.log, admission{at: r.elapsed, cost: cmp.Or(checks[i].Cost, 1)})
					}
					balance := checks[i].Balance
					r.Expect(balance.Remaining).To(Equal(m.remaining(r.elapsed)))
					r.Expect(m.isFull(r.elapsed + balance.FullIn)).To(BeTrue())
					r.Expect(balance.FullIn == 0 || !m.isFull(r.elapsed+balance.FullIn-tick)).To(BeTrue(), "it was full sooner")
				}
			}
		})
	}, EachAlgorithm())

	It("charge no request for a write whose bytes are refused, and admit a smaller write", func() {
		r := newRig(Default, factory)
		var requests, bytes limiter.Balance
		write := func(size int) bool {
			return r.takeAll([]limiter.Check{
				{Group: "requests", Limit: hourly(limiter.FixedWindow, 10), Balance: &requests},
				{Group: "bytes", Limit: hourly(limiter.TokenBucket, 1000), Cost: size, Balance: &bytes},
			}, 1).Admitted()
		}
		Expect([]bool{write(400), write(400), write(400), write(1001), write(100)}).To(Equal([]bool{true, true, false, false, true}))
		Expect(requests).To(Equal(limiter.Balance{Remaining: 7, FullIn: time.Hour}))
		Expect(bytes).To(Equal(limiter.Balance{Remaining: 100, FullIn: 54 * time.Minute}))
	})

	It("refuse one cost and admit a smaller one, when no balance is asked for", func() {
		r := newRig(Default, factory)
		admits := func(cost int) bool {
			return r.takeAll([]limiter.Check{{Limit: hourly(limiter.TokenBucket, 10), Cost: cost}}, 1).Admitted()
		}
		Expect([]bool{admits(6), admits(6), admits(6), admits(4), admits(1)}).To(Equal([]bool{true, false, false, true, false}))
	})

	DescribeTable("leave nothing, and no debt, when the limit falls below what is used", func(algorithm limiter.Algorithm) {
		r := newRig(Default, factory)
		r.take(hourly(algorithm, 10), 8)
		for _, lower := range []int{5, 0} {
			balance := limiter.Balance{Remaining: -1}
			r.takeAll([]limiter.Check{{Group: "g", Key: "k", Limit: hourly(algorithm, lower), Balance: &balance}}, 1)
			Expect(balance.Remaining).To(BeZero())
		}
	}, EachAlgorithm())

	DescribeTable("give a dry run the answer of the real request, and charge it nothing", func(algorithm limiter.Algorithm) {
		r, limit := newRig(Default, factory), hourly(algorithm, 3)
		for range 5 {
			forecast := r.takeAll([]limiter.Check{{Group: "g", Key: "k", Limit: limit, DryRun: true}}, 1)
			Expect(r.take(limit, 1)).To(Equal(forecast))
		}
		Expect(r.countAll([]limiter.Check{{Group: "new", Limit: limit, DryRun: true}}, 5)).To(Equal(5))
	}, EachAlgorithm())

	It("refuse a negative cost", func(ctx context.Context) {
		Expect(newRig(Default, factory).store.Take(ctx, []limiter.Check{{Limit: hourly(limiter.TokenBucket, 1), Cost: -1}}, 1)).
			Error().To(MatchError(ContainSubstring("the cost is -1")))
	})
}
