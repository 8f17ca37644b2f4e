package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

//go:embed pod.yaml
var podManifest []byte

// These namespaces have names of one length, so that their reviews do too.
const admitting, refusing = "team-a", "team-b"

func benchWebhook(ctx context.Context, c *cluster.Cluster) error {
	replicas, err := c.StartReplicas(ctx, 1)
	if err != nil {
		return err
	}
	replica := replicas[0]
	p, err := startPeer(ctx, c)
	if err := errors.Join(err, addNamespace(ctx, c, admitting), addNamespace(ctx, c, refusing)); err != nil {
		return err
	}
	podReview, err := p.capturePod(ctx)
	if err != nil {
		return err
	}
	largeReview, err := p.capture(ctx, "configmaps", &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: admitting, GenerateName: "large-"},
		Data:       map[string]string{"rules.yaml": strings.Repeat("  - record: job:requests:rate5m # a line of config\n", 19_600)},
	})
	if err != nil {
		return err
	}

	byUser, strict := generous(admitting, "generous"), generous(refusing, "strict")
	byUser.Spec.ResourceRules = []v1alpha1.ResourceRule{{Resources: []string{"*"}, Operations: []v1alpha1.Operation{v1alpha1.OperationAll}}}
	strict.Spec.Limit, strict.Spec.Period = 1, "24h"
	if err := errors.Join(apply(ctx, c, byUser), apply(ctx, c, strict)); err != nil {
		return err
	}
	sluice, err := c.NewCaller(ctx, replica)
	if err != nil {
		return err
	}
	refusedReview := bytes.ReplaceAll(podReview, []byte(admitting), []byte(refusing))
	if _, err := sluice.Post(refusedReview); err != nil {
		return err
	}

	measure := func(title string, review []byte, policies []string, others ...contender) error {
		return compare(ctx, fmt.Sprintf("Server CPU for a review of %d bytes from 16 clients, %s", len(review), title), "µs", 11, append([]contender{
			countedBy(replica, reviewCPU("Sluice", replica.PID(), sluice, review, true), policies...),
			reviewCPU("admission.Webhook with x/time/rate", p.PID(), p.caller(admissionPath), review, true),
			reviewCPU("the floor", p.PID(), p.caller(floorPath), review, true),
		}, others...)...)
	}
	onlyByUser := []string{admitting + "/" + byUser.Name}
	if err := errors.Join(
		measure("a create under one policy by user", podReview, onlyByUser, reviewCPU("Sluice, refusing", replica.PID(), sluice, refusedReview, false)),
		measure("a create under one policy by user", largeReview, onlyByUser),
		c.Client.Delete(ctx, byUser),
	); err != nil {
		return err
	}

	byContent := &v1alpha1.ClusterRateLimitPolicy{ObjectMeta: metav1.ObjectMeta{Name: "content"}, Spec: generous("", "").Spec}
	byContent.Spec.MatchConditions = []v1alpha1.MatchCondition{{
		Name: "memory", Expression: "object.spec.containers.exists(c, has(c.resources.limits) && 'memory' in c.resources.limits)",
	}}
	return errors.Join(apply(ctx, c, byContent), measure("a create under a CEL condition", podReview, []string{byContent.Name}))
}

// capturePod returns the review of the create of a usual Pod.
func (p *peer) capturePod(ctx context.Context) ([]byte, error) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: admitting}}
	if err := yaml.UnmarshalStrict(podManifest, pod); err != nil {
		return nil, err
	}
	return p.capture(ctx, "pods", pod)
}

func reviewCPU(name string, server int, caller *cluster.Caller, review []byte, allowed bool) contender {
	return cpuPerCall(name, server, 16, func() error {
		got, err := caller.Post(review)
		return expect(allowed, got, err)
	})
}
