package incident

import (
	"context"
	"errors"
	"fmt"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/internal/cluster"
)

// UsualLevel is the priority level of a service account that is not confined.
const UsualLevel = "workload-low"

// ConfinedLevel returns the priority level that sluice freeze --confine has made.
func ConfinedLevel(c *cluster.Cluster) (string, error) {
	return c.Run("", "kubectl", "get", "prioritylevelconfigurations", "--selector", v1alpha1.FreezeLabel, "--output", "jsonpath={.items[0].metadata.name}")
}

// AwaitLevel waits until the API server puts a writer's requests into a priority
// level. Each response names the level that it went through.
func AwaitLevel(ctx context.Context, c *cluster.Cluster, writer *cluster.Writer, name string) error {
	var level flowcontrolv1.PriorityLevelConfiguration
	if err := c.Client.Get(ctx, client.ObjectKey{Name: name}, &level); err != nil {
		return err
	}
	core := writer.CoreV1().RESTClient().(*rest.RESTClient)
	return cluster.Await(ctx, func() error {
		response, err := core.Client.Get(core.Get().Namespace(writer.Namespace).Resource("configmaps").Param("limit", "1").URL().String())
		if err != nil {
			return err
		}
		if response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID) != string(level.UID) {
			err = fmt.Errorf("the writer is not in the priority level %s", level.Name)
		}
		return errors.Join(err, response.Body.Close())
	})
}
