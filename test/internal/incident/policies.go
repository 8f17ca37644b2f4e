package incident

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

// PoliciesRelease is the Helm release of the starting policies.
const PoliciesRelease = "sluice-policies"

// EnforcePolicies installs or upgrades the starting policies in Enforce mode, with
// some further values. It returns them once all are Ready, and the storage guard too.
func EnforcePolicies(ctx context.Context, c *cluster.Cluster, values ...string) ([]v1alpha1.ClusterRateLimitPolicy, error) {
	args := []string{"upgrade", "--install", PoliciesRelease, "charts/sluice-policies", "--namespace", cluster.Namespace, "--set", "mode=Enforce"}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	if _, err := c.Run("", "helm", args...); err != nil {
		return nil, err
	}
	var policies v1alpha1.ClusterRateLimitPolicyList
	if err := c.Client.List(ctx, &policies, client.MatchingLabels{"app.kubernetes.io/instance": PoliciesRelease}); err != nil {
		return nil, err
	}
	for i := range policies.Items {
		if err := c.AwaitReady(ctx, &policies.Items[i]); err != nil {
			return nil, err
		}
	}
	return policies.Items, c.AwaitReady(ctx, &v1alpha1.StorageGuard{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.StorageGuardName}})
}
