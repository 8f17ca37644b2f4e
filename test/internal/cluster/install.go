package cluster

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
)

// The release that Install makes.
const (
	Namespace = "sluice-system"
	Release   = "sluice"
)

// ChartArgs returns the arguments that Helm needs to render this cluster's
// release, with some values set.
func (c *Cluster) ChartArgs(values ...string) []string { return c.chartArgs(c.Chart, values) }

func (c *Cluster) chartArgs(chart string, values []string) []string {
	args := []string{Release, chart, "--namespace", Namespace, "--set", "service.port=" + strconv.Itoa(c.Service.Port)}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	return args
}

// Install installs or upgrades the chart with the given Helm program.
func (c *Cluster) Install(helm string, values ...string) error {
	return c.InstallChart(helm, c.Chart, values...)
}

// InstallChart is Install for any chart, such as the released one.
func (c *Cluster) InstallChart(helm, chart string, values ...string) error {
	if _, err := c.Run("", helm, append([]string{"upgrade", "--install", "--create-namespace"}, c.chartArgs(chart, values)...)...); err != nil {
		return err
	}
	return c.RouteService()
}

// RouteService points the installed Service at c.Service. The API server then
// dials loopback, and still checks the certificate for the Service's name.
func (c *Cluster) RouteService() error {
	_, err := c.Run("", "kubectl", "patch", "service", Release, "--namespace", Namespace,
		"--patch", `{"spec":{"type":"ExternalName","externalName":"localhost"}}`)
	return err
}

// AwaitReady waits until a policy of either kind is Ready at its latest generation.
func (c *Cluster) AwaitReady(ctx context.Context, policy client.Object) error {
	return Await(ctx, func() error {
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(policy), policy); err != nil {
			return err
		}
		ready := meta.FindStatusCondition(StatusOf(policy).Conditions, v1alpha1.ConditionReady)
		if ready == nil || ready.Status != metav1.ConditionTrue || ready.ObservedGeneration != policy.GetGeneration() {
			return fmt.Errorf("policy %s is not ready: %v", policy.GetName(), ready)
		}
		return nil
	})
}

// StatusOf returns the status of a policy of either kind, or what the storage guard has of one.
func StatusOf(policy client.Object) *v1alpha1.PolicyStatus {
	if guard, ok := policy.(*v1alpha1.StorageGuard); ok {
		return &v1alpha1.PolicyStatus{Conditions: guard.Status.Conditions, Throttled: guard.Status.Throttled, TopThrottled: guard.Status.TopThrottled}
	}
	if namespaced, ok := policy.(*v1alpha1.RateLimitPolicy); ok {
		return &namespaced.Status
	}
	return &policy.(*v1alpha1.ClusterRateLimitPolicy).Status
}

// AddWriter makes a service account that may do anything in its namespace.
func (c *Cluster) AddWriter(ctx context.Context, namespace, name string) (*rest.Config, error) {
	metadata := metav1.ObjectMeta{Namespace: namespace, Name: name}
	for _, object := range []client.Object{
		&corev1.ServiceAccount{ObjectMeta: metadata},
		&rbacv1.RoleBinding{
			ObjectMeta: metadata,
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: name}},
		},
	} {
		if err := c.Client.Create(ctx, object); err != nil {
			return nil, err
		}
	}
	config, err := c.ServiceAccount(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	writer, err := NewWriter(config, namespace)
	if err != nil {
		return nil, err
	}
	return config, Await(ctx, func() error { // the authorizer has a cache
		_, err := writer.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		return err
	})
}
