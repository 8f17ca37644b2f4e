// Command bench measures Sluice beside its peers, and prints medians and ratios.
// It needs Linux. The arguments name the parts to run; with none, all but soak run.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"sluice.dev/sluice/test/internal/cluster"
)

type part struct {
	name string
	run  func(context.Context) error
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, names []string) error {
	if len(names) > 0 && names[0] == peerCommand {
		return servePeer(ctx, names[1:])
	}
	parts := []part{
		{"memory", benchMemory}, {"valkey", benchValkey}, {"policies", benchPolicies}, {"simulate", benchSimulate},
		{"defaults", inCluster(benchDefaults)}, {"webhook", inCluster(benchWebhook)}, {"unmatched", inCluster(benchUnmatched)}, {"refusals", inCluster(benchRefusals)},
		{"guard", inCluster(benchGuard)}, {"losses", inCluster(benchLosses)}, {"questions", inCluster(benchQuestions)},
		{"start", inCluster(benchStart)}, {"peak", inCluster(benchPeak)}, {"soak", inCluster(soak)},
	}
	var known []string
	for _, p := range parts {
		known = append(known, p.name)
	}
	if len(names) == 0 {
		names = known[:len(known)-1]
	}

	fmt.Printf("%s, %s/%s, %d cores\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return fmt.Errorf("there is no part %q: want any of %v", name, known)
		}
		if err := parts[i].run(ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// inCluster gives a part a cluster with the chart installed and no replica running.
func inCluster(run func(context.Context, *cluster.Cluster) error) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		c, err := cluster.Start(map[string]string{"audit-log-path": ""}) // which would pad every contender's time
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.Stop()) }()
		if err := c.Install("helm"); err != nil {
			return err
		}
		return run(ctx, c)
	}
}
