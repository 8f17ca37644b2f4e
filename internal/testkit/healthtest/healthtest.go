// Package healthtest gives specs replicas whose records are in a fake cluster. It is
// not safe for concurrent use.
package healthtest

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/timing"
)

// A Cluster holds the replicas' ConfigMap, and their pods.
type Cluster struct {
	corev1client.CoreV1Interface

	Records map[string]string
	// Writes counts the updates of the records, which fail with WriteError if that is set.
	Writes     int
	WriteError error
	// ReadyPods are the only pods that there are.
	ReadyPods []string
	// Announced has the faults that any replica has announced.
	Announced []health.Fault
}

// NewReplica returns a replica that has yet to join the others.
func (c *Cluster) NewReplica(pod string, clock clock.PassiveClock) *health.Replicas {
	r := health.NewReplicas(health.Options{
		Core: c, Namespace: "sluice-system", Name: "sluice", Pod: pod, Clock: clock, Intervals: timing.Default(), Log: logr.Discard(),
		Announce: func(f, _ *health.Fault) { c.Announced = append(c.Announced, *f) },
	})
	r.OnChange = func() {}
	return r
}

// ConfigMaps has only the one with the records.
func (c *Cluster) ConfigMaps(string) corev1client.ConfigMapInterface { return configMaps{cluster: c} }

// Pods has the ReadyPods.
func (c *Cluster) Pods(string) corev1client.PodInterface { return pods{cluster: c} }

type configMaps struct {
	corev1client.ConfigMapInterface
	cluster *Cluster
}

func (m configMaps) Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error) {
	return (&corev1.ConfigMap{Data: m.cluster.Records}).DeepCopy(), nil
}

func (m configMaps) Update(_ context.Context, object *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	if m.cluster.WriteError == nil {
		m.cluster.Records = object.Data
		m.cluster.Writes++
	}
	return object, m.cluster.WriteError
}

type pods struct {
	corev1client.PodInterface
	cluster *Cluster
}

func (p pods) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Pod, error) {
	if !slices.Contains(p.cluster.ReadyPods, name) {
		return nil, apierrors.NewNotFound(corev1.Resource("pods"), name)
	}
	return &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}, nil
}
