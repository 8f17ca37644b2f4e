package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/testproc"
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
	p, err := startPeer(ctx, c)
	if err := errors.Join(err, addNamespace(ctx, c, admitting), addNamespace(ctx, c, refusing)); err != nil {
		return err
	}
	if err := benchCreates(ctx, c, replicas[0], p); err != nil {
		return err
	}
	return benchReviews(ctx, c, replicas[0], p)
}

func benchReviews(ctx context.Context, c *cluster.Cluster, replica *cluster.Replica, p *peer) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: admitting}}
	if err := yaml.UnmarshalStrict(podManifest, pod); err != nil {
		return err
	}
	podReview, err := p.capture(ctx, "pods", pod)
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

	strict := generous(refusing, "strict")
	strict.Spec.Limit, strict.Spec.Period = 1, "24h"
	if err := errors.Join(apply(ctx, c, generous(admitting, "generous")), apply(ctx, c, strict)); err != nil {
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

	for _, review := range [][]byte{podReview, largeReview} {
		contenders := []contender{
			serverCPU("Sluice", replica.Process, sluice, review, true),
			serverCPU("admission.Webhook with x/time/rate", p.Process, p.caller(admissionPath), review, true),
			serverCPU("the floor", p.Process, p.caller(floorPath), review, true),
		}
		if len(review) == len(refusedReview) {
			contenders = append(contenders, serverCPU("Sluice, refusing", replica.Process, sluice, refusedReview, false))
		}
		if err := compare(ctx, fmt.Sprintf("Server CPU for a review of %d bytes, 16 clients", len(review)), "µs", 7, contenders...); err != nil {
			return err
		}
	}
	return nil
}

func serverCPU(name string, server *testproc.Process, caller *cluster.Caller, review []byte, allowed bool) contender {
	return contender{name, func() (float64, error) {
		var calls int64
		used, err := cpuDuring(server, func() (err error) {
			calls, _, err = repeat(16, 1500*time.Millisecond, func(int) func(int) error {
				return func(int) error {
					got, err := caller.Post(review)
					return expect(allowed, got, err)
				}
			})
			return err
		})
		return float64(used.Microseconds()) / float64(calls), err
	}}
}

// cpuDuring returns the user and system time that a process uses while work runs.
func cpuDuring(process *testproc.Process, work func() error) (time.Duration, error) {
	proc, err := procfs.NewProc(process.PID())
	if err != nil {
		return 0, err
	}
	before, beforeErr := proc.Stat()
	err = work()
	after, afterErr := proc.Stat()
	return time.Duration((after.CPUTime() - before.CPUTime()) * float64(time.Second)), errors.Join(beforeErr, err, afterErr)
}

// benchCreates registers one webhook at a time, so that no contender pays for
// another's match conditions.
func benchCreates(ctx context.Context, c *cluster.Cluster, replica *cluster.Replica, p *peer) error {
	// The API server dials the peer directly, so it must Sluice too.
	_, port, _ := net.SplitHostPort(replica.Webhook)
	if err := c.Install("helm", "service.port="+port); err != nil {
		return err
	}
	config, err := c.AddWriter(ctx, admitting, "writer")
	if err != nil {
		return err
	}
	writer, err := cluster.NewWriter(config, admitting)
	if err != nil {
		return err
	}

	// The warm-up also outlasts a change of registration.
	const warmUp, timed = 100, 300
	latency := func() (float64, error) {
		samples := make([]float64, warmUp+timed)
		for i := range samples {
			began := time.Now()
			if err := writer.Create(ctx); err != nil {
				return 0, err
			}
			samples[i] = time.Since(began).Seconds() * 1e3
		}
		return median(samples[warmUp:]), nil
	}
	return compare(ctx, "A create through the API server, median", "ms", 11,
		contender{"Sluice", func() (float64, error) {
			policy := generous(admitting, "creates")
			if err := apply(ctx, c, policy); err != nil {
				return 0, err
			}
			took, err := latency()
			return took, errors.Join(err, c.Client.Delete(ctx, policy))
		}},
		contender{"the floor as the webhook", func() (took float64, err error) {
			err = p.registered(ctx, floorPath, "configmaps", func() error {
				took, err = latency()
				return err
			})
			return took, err
		}},
		contender{"no webhook", latency})
}
