package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/test/internal/cluster"
	"sluice.dev/sluice/test/internal/incident"
)

// benchDefaults measures the path that users take: the chart's defaults, the starting policies and the storage guard.
func benchDefaults(ctx context.Context, c *cluster.Cluster) error {
	replica, err := startDialledDirectly(ctx, c)
	if err != nil {
		return err
	}
	p, err := startPeer(ctx, c)
	if err != nil {
		return err
	}
	writers, err := addWriters(ctx, c, admitting, "floor", "conditions", "none")
	if err != nil {
		return err
	}
	create, err := p.capturePod(ctx)
	if err := errors.Join(err, enforceWithRoom(ctx, c)); err != nil {
		return err
	}
	sluice, err := c.NewCaller(ctx, replica)
	if err != nil {
		return err
	}

	measure := func(title string, next func() []byte, policies ...string) error {
		posting := func(name string, server int, caller *cluster.Caller) contender {
			return cpuPerCall(name, server, 16, func() error {
				admitted, err := caller.Post(next())
				return expect(true, admitted, err)
			})
		}
		return compare(ctx, fmt.Sprintf("Server CPU for %s, in a review of %d bytes from 16 clients", title, len(next())), "µs", 15,
			countedBy(replica, posting("Sluice", replica.PID(), sluice), policies...), posting("the floor", p.PID(), p.caller(floorPath)))
	}
	if err := errors.Join(
		measure("a Pod's create", func() []byte { return create }, "creates", "pod-churn"), measure("a Pod's update", updatesOf(create), "hot-object", "object-bytes"),
	); err != nil {
		return err
	}

	var ours admissionv1.ValidatingWebhookConfiguration
	if err := errors.Join(spareAllBut(c, admitting), c.Client.Get(ctx, client.ObjectKey{Name: cluster.Release}, &ours)); err != nil {
		return err
	}
	// The last entry is that for protected writes, whose condition is false here.
	limit, protected := ours.Webhooks[0].MatchConditions, ours.Webhooks[len(ours.Webhooks)-1].MatchConditions
	if err := errors.Join(
		c.Client.Create(ctx, p.registration(floorPath, "floor", "configmaps")), awaitPeerCall(ctx, c, writers["floor"]),
		c.Client.Create(ctx, p.registration(floorPath, "conditions", "configmaps", protected...)),
		c.Client.Create(ctx, p.registration(floorPath, "conditions", "configmaps", limit...)), awaitPeerCall(ctx, c, writers["conditions"]),
	); err != nil {
		return err
	}
	return compare(ctx, "A create through the API server", "ms", creates,
		creating(ctx, "Sluice", writers[admitting]), creating(ctx, "the floor as the webhook", writers["floor"]),
		creating(ctx, "the floor, behind both of Sluice's match conditions", writers["conditions"]), creating(ctx, "no webhook", writers["none"]))
}

// enforceWithRoom installs the starting policies. It raises their numbers, so that every review is admitted.
func enforceWithRoom(ctx context.Context, c *cluster.Cluster) error {
	values := []string{"storageGuard.quota=1Ti", "storageGuard.maxObjects=2000000000"}
	for name, limit := range map[string]int{"creates": 1_000_000, "pod-churn": 1_000_000, "hot-object": 1_000_000, "object-bytes": 976} {
		values = append(values, fmt.Sprintf("policies.%[1]s.limit=%[2]d,policies.%[1]s.burst=%[2]d,policies.%[1]s.period=1s", name, limit))
	}
	_, err := incident.EnforcePolicies(ctx, c, values...)
	return err
}

// updatesOf turns the review of a create into those of updates. Each changes a label of a new version, because a repeat would be free.
func updatesOf(create []byte) func() []byte {
	const version = `"resourceVersion":"000000000",`
	_, object, _ := strings.Cut(string(create), `,"object":`)
	object, _, _ = strings.Cut(object, `,"oldObject":`)
	old := strings.Replace(object, `"creationTimestamp"`, version+`"creationTimestamp"`, 1)
	review := []byte(strings.NewReplacer(
		`"CREATE"`, `"UPDATE"`, "CreateOptions", "UpdateOptions", `"oldObject":null`, `"oldObject":`+old, object, strings.Replace(old, `"labels":{`, `"labels":{"a":"b",`, 1),
	).Replace(string(create)))
	var number atomic.Int64
	return func() []byte {
		return bytes.ReplaceAll(review, []byte(version), fmt.Appendf(nil, `"resourceVersion":"%09d",`, number.Add(1)))
	}
}
