package main

import (
	"context"
	"fmt"
	"net"
	"time"

	"sluice.dev/sluice/test/internal/cluster"
)

// benchCreates gives each contender a namespace, and takes turns create by create.
func benchCreates(ctx context.Context, c *cluster.Cluster) error {
	replicas, err := c.StartReplicas(ctx, 1)
	if err != nil {
		return err
	}
	p, err := startPeer(ctx, c)
	if err != nil {
		return err
	}

	// The API server dials the peer directly, so it must Sluice too. The selector
	// spares the other namespaces from paying for Sluice's match condition.
	_, port, _ := net.SplitHostPort(replicas[0].Webhook)
	if err := c.Install("helm", "service.port="+port); err != nil {
		return err
	}
	if _, err := c.Run("", "kubectl", "patch", "validatingwebhookconfiguration", cluster.Release, "--type=json", "--patch",
		`[{"op":"add","path":"/webhooks/0/namespaceSelector/matchLabels","value":{"kubernetes.io/metadata.name":"sluice"}}]`); err != nil {
		return err
	}

	var contenders []contender
	for _, side := range [][2]string{{"Sluice", "sluice"}, {"the floor as the webhook", "floor"}, {"no webhook", "none"}} {
		namespace := side[1]
		if err := addNamespace(ctx, c, namespace); err != nil {
			return err
		}
		config, err := c.AddWriter(ctx, namespace, "writer")
		if err != nil {
			return err
		}
		writer, err := cluster.NewWriter(config, namespace)
		if err != nil {
			return err
		}
		contenders = append(contenders, contender{side[0], func() (float64, error) {
			began := time.Now()
			err := writer.Create(ctx)
			return time.Since(began).Seconds() * 1e3, err
		}})
	}

	const creates = 3000
	return p.registered(ctx, floorPath, "floor", "configmaps", func() error {
		if err := apply(ctx, c, generous("sluice", "creates")); err != nil {
			return err
		}
		if err := compare(ctx, "A create through the API server", "ms", creates, contenders...); err != nil {
			return err
		}
		counted, err := replicas[0].Metric("sluice_decisions_total", "admitted")
		if err == nil && counted < creates { // more if the API server retried a generated name
			err = fmt.Errorf("the policy counted %.0f of %d creates", counted, creates)
		}
		return err
	})
}
