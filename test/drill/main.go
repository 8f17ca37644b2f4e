// Command drill replays incidents on a local cluster with a small etcd, first
// without Sluice and then with the starting policies.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"sluice.dev/sluice/test/internal/cluster"
)

const (
	mib   = 1 << 20
	quota = 256 * mib
)

func main() {
	picture := flag.String("picture", "", "draw the results into this SVG `file`")
	reports := flag.String("reports", "", "write the pages of sluice report about the last cluster of each run into this `directory`")
	confine := flag.Bool("confine", false, "measure what sluice freeze --confine does for a bystander, in place of the incidents")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	fmt.Printf("Each cluster's etcd has a quota of %d MiB.\n", quota/mib)
	var err error
	if *confine {
		err = withCluster(ctx, measureConfinement)
	} else {
		err = compare(ctx, *picture, *reports)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "drill:", err)
		os.Exit(1)
	}
}

// withCluster gives a function a fresh cluster, and removes it afterwards.
func withCluster(ctx context.Context, use func(context.Context, *cluster.Cluster) error) error {
	c, err := cluster.Start(nil, fmt.Sprint("quota-backend-bytes=", quota))
	if err != nil {
		return err
	}
	return errors.Join(use(ctx, c), c.Stop())
}

func startSluice(ctx context.Context, c *cluster.Cluster) error {
	if err := c.Install("helm"); err != nil {
		return err
	}
	_, err := c.StartReplicas(ctx, 1)
	return err
}
