package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

	// The API server dials the peer directly, so it must Sluice too.
	_, port, _ := net.SplitHostPort(replicas[0].Webhook)
	if err := c.Install("helm", "service.port="+port); err != nil {
		return err
	}

	var contenders []contender
	for _, side := range [][2]string{
		{"Sluice", "sluice"}, {"the floor as the webhook", "floor"}, {"the floor, behind Sluice's match condition", "condition"}, {"no webhook", "none"},
	} {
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

	if err := register(ctx, c, p); err != nil {
		return err
	}

	const creates = 3000
	if err := compare(ctx, "A create through the API server", "ms", creates, contenders...); err != nil {
		return err
	}
	counted, err := replicas[0].Metric("sluice_decisions_total", "admitted")
	if err == nil && counted < creates { // more if the API server retried a generated name
		err = fmt.Errorf("the policy counted %.0f of %d creates", counted, creates)
	}
	return err
}

// register puts Sluice in front of one namespace and the floor in front of two:
// one plainly, and one behind Sluice's match condition, to show what that costs.
func register(ctx context.Context, c *cluster.Cluster, p *peer) error {
	for _, namespace := range []string{"sluice", "condition"} { // so that the condition passes both
		if err := apply(ctx, c, generous(namespace, "creates")); err != nil {
			return err
		}
	}
	// The selector spares the other namespaces from calling Sluice, and from its condition.
	if _, err := c.Run("", "kubectl", "patch", "validatingwebhookconfiguration", cluster.Release, "--type=json", "--patch",
		`[{"op":"add","path":"/webhooks/0/namespaceSelector/matchLabels","value":{"kubernetes.io/metadata.name":"sluice"}}]`); err != nil {
		return err
	}
	var ours admissionv1.ValidatingWebhookConfiguration
	if err := c.Client.Get(ctx, client.ObjectKey{Name: cluster.Release}, &ours); err != nil {
		return err
	}
	return errors.Join(
		c.Client.Create(ctx, p.registration(floorPath, "floor", "configmaps")),
		c.Client.Create(ctx, p.registration(floorPath, "condition", "configmaps", ours.Webhooks[0].MatchConditions...)))
}
