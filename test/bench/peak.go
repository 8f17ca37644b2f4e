package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"sluice.dev/sluice/limiter"
	"sluice.dev/sluice/test/internal/cluster"
)

// benchPeak measures the most memory that a replica takes: as installed, and with ten times the buckets.
func benchPeak(ctx context.Context, c *cluster.Cluster) error {
	if err := errors.Join(addNamespace(ctx, c, admitting), storeFullHistory(ctx, c)); err != nil {
		return err
	}
	if err := peakWith(ctx, c, limiter.DefaultMaxBuckets); err != nil {
		return err
	}
	const tenfold = 10 * limiter.DefaultMaxBuckets
	if err := c.Install("helm", fmt.Sprint("maxBuckets=", tenfold), "resources.limits.memory=1Gi"); err != nil {
		return err
	}
	return peakWith(ctx, c, tenfold)
}

// peakWith fills the tables of buckets, of usage and of the guard. It keeps them full while
// checkpoints are saved, and meanwhile sends the largest reviews and asks for a report.
func peakWith(ctx context.Context, c *cluster.Cluster, buckets int) error {
	replicas, err := c.StartReplicas(ctx, 1)
	if err != nil {
		return err
	}
	replica, p := replicas[0], generous(admitting, "p")
	defer replica.Kill()
	p.Spec.Algorithm, p.Spec.Limit, p.Spec.Period = "SlidingWindow", 1, "24h" // whose buckets are the largest
	if err := errors.Join(apply(ctx, c, p), setGuard(ctx, c, true)); err != nil {
		return err
	}
	caller, err := c.NewCaller(ctx, replica)
	if err != nil {
		return err
	}

	var users, repeats, refusals atomic.Int64
	newUsers := func(length time.Duration) error {
		_, _, err := repeat(8, length, func(int) func(int) error {
			return func(n int) error {
				review := cluster.Review(admitting, fmt.Sprint("system:serviceaccount:team-a:runner-", users.Add(1)), "")
				admitted, err := caller.Post(review)
				if err := expect(true, admitted, err); err != nil || n%8 != 0 {
					return err
				}
				// A second write is refused, unless the first one's bucket has just been evicted.
				if admitted, err = caller.Post(review); err == nil && !admitted {
					refusals.Add(1)
				}
				repeats.Add(1)
				return err
			}
		})
		return err
	}
	filling, err := cpuDuring(replica.PID(), func() (err error) {
		for err == nil && users.Load() < int64(buckets) {
			err = newUsers(time.Second)
		}
		return err
	})
	if err != nil {
		return err
	}
	perUser := filling / time.Duration(users.Load())

	const length = 30 * time.Second
	var group errgroup.Group
	group.Go(func() error { return newUsers(length) })
	for _, size := range []int{1 << 20, 12 << 20} {
		group.Go(func() error {
			_, _, err := repeat(8, length, func(sender int) func(int) error {
				review := cluster.Review(fmt.Sprint("large-", sender), fmt.Sprint("sender-", sender), strings.Repeat("x", size))
				return func(int) error {
					_, err := caller.Post(review)
					return err
				}
			})
			return err
		})
	}
	group.Go(func() error {
		_, err := c.Run("", c.Binary, "report", "--file", os.DevNull)
		return err
	})
	err = errors.Join(group.Wait(), timeStatus(ctx, c, "Who has added the most"))
	held, heldErr := replica.Metric("sluice_buckets")
	saved, savedErr := replica.Metric("sluice_checkpoint_bytes")
	peak, peakErr := replica.PeakMemory()
	program, programErr := programPages(replica.PID())
	fmt.Printf("\nWith %.0f of %d buckets, a checkpoint of %.0f KiB and reviews of 1 and 12 MB: peak memory %d MiB, of which %d MiB are the program, with a limit of %d MiB; a new user took %v of CPU\n",
		held, buckets, saved/1024, peak>>20, program>>20, replica.MemoryLimit>>20, perUser.Round(time.Microsecond))
	// One eviction frees a few percent of the table.
	if held < 0.9*float64(buckets) {
		err = errors.Join(err, errors.New("the table of buckets was not full"))
	}
	if saved == 0 {
		err = errors.Join(err, errors.New("no checkpoint was saved"))
	}
	if refusals.Load() < repeats.Load()*99/100 {
		err = errors.Join(err, fmt.Errorf("only %d of %d writes over the limit were refused", refusals.Load(), repeats.Load()))
	}
	return errors.Join(err, heldErr, savedErr, peakErr, programErr, c.Client.Delete(ctx, p))
}

// programPages returns the resident bytes of a process's binary, which the kernel drops before it kills anything.
func programPages(pid int) (uint64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return status.RssFile, err
}
