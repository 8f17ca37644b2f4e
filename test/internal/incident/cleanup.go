package incident

import (
	"errors"
	"strings"

	"sluice.dev/sluice/test/internal/cluster"
)

// CleanUp removes from etcd all that incidents have stored in their namespaces. It goes
// to etcd itself, because the namespace controller would take minutes. So Sluice sees none
// of it, just as when a namespace is deleted.
func CleanUp(c *cluster.Cluster) (err error) {
	for resource := range strings.FieldsSeq("deployments replicasets pods configmaps secrets events leases sluice.dev/ratelimitpolicies") {
		err = errors.Join(err, c.DeleteFromEtcd("/registry/"+resource+"/incident-"))
	}
	return err
}
