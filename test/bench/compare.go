package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"
)

// A contender is one way to do some work. Each call of measure is one sample.
type contender struct {
	name    string
	measure func() (float64, error)
}

// compare samples the contenders in turn, starting each round with another, and
// prints each one's median, its range, and the first one's median over its own.
func compare(ctx context.Context, title, unit string, rounds int, contenders ...contender) error {
	samples := make([][]float64, len(contenders))
	for round := range rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			sample, err := contenders[i].measure()
			if err = errors.Join(err, ctx.Err()); err != nil {
				return fmt.Errorf("%s: %w", contenders[i].name, err)
			}
			samples[i] = append(samples[i], sample)
		}
	}

	fmt.Printf("\n%s\n", title)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for i, c := range contenders {
		fmt.Fprintf(table, "  %s\t%s %s\t(%s to %s)", c.name, figure(median(samples[i])), unit, figure(slices.Min(samples[i])), figure(slices.Max(samples[i])))
		if i > 0 {
			fmt.Fprintf(table, "\tfirst / this = %.3f", median(samples[0])/median(samples[i]))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// repeat keeps callers working for a while, and returns the calls made and the
// time taken. Each caller has a function of its own, which gets a count.
func repeat(callers int, length time.Duration, newCaller func(caller int) func(n int) error) (calls int64, took time.Duration, err error) {
	var group errgroup.Group
	var done atomic.Bool
	var total atomic.Int64
	began := time.Now()
	time.AfterFunc(length, func() { done.Store(true) })
	for caller := range callers {
		group.Go(func() error {
			call, n := newCaller(caller), 0
			for ; !done.Load(); n++ {
				if err := call(n); err != nil {
					return err
				}
			}
			total.Add(int64(n))
			return nil
		})
	}
	err = group.Wait()
	return total.Load(), time.Since(began), err
}

// rate measures calls a second, in units of so many.
func rate(name string, units float64, callers int, length time.Duration, newCaller func(int) func(int) error) contender {
	return contender{name, func() (float64, error) {
		calls, took, err := repeat(callers, length, newCaller)
		return float64(calls) / took.Seconds() / units, err
	}}
}

// expect turns an answer other than the wanted one into an error.
func expect(want, admitted bool, err error) error {
	if err == nil && admitted != want {
		return fmt.Errorf("admitted is %t, want %t", admitted, want)
	}
	return err
}
