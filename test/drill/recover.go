package main

import (
	"context"
	"encoding/json"
	"fmt"

	"sluice.dev/sluice/test/internal/cluster"
	"sluice.dev/sluice/test/internal/incident"
)

// recoverEtcd deletes what a flood has stored, takes the runbook's steps for an etcd that
// is full, and checks that writes work again.
func recoverEtcd(ctx context.Context, c *cluster.Cluster) error {
	etcdctl := func(args ...string) (string, error) {
		return c.Run("", "etcdctl", append(args, "--endpoints="+c.EtcdURL(), "--command-timeout=2m")...)
	}
	if err := incident.CleanUp(c); err != nil {
		return err
	}
	output, err := etcdctl("endpoint", "status", "--write-out=json")
	if err != nil {
		return err
	}
	var members [1]struct {
		Status struct{ Header struct{ Revision int64 } }
	}
	if err := json.Unmarshal([]byte(output), &members); err != nil {
		return err
	}
	for _, args := range [][]string{{"compact", "--physical", fmt.Sprint(members[0].Status.Header.Revision)}, {"defrag"}, {"alarm", "disarm"}} {
		if _, err := etcdctl(args...); err != nil {
			return err
		}
	}
	writer := cluster.Writer{Interface: c.Core, Namespace: "default"}
	if err := cluster.Await(ctx, func() error { return writer.Create(ctx) }); err != nil {
		return err
	}
	size, err := c.EtcdSize()
	if err == nil {
		fmt.Printf("  After the runbook's steps, etcd has %.0f MiB and takes writes.\n", size/mib)
	}
	return err
}
