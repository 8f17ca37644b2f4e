package incident

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/test/internal/cluster"
)

// The mass deletions. Each first stores as many objects as it has attempts, all a month old.
var (
	NamespaceDeletions = Incident{"A script deletes old namespaces", "losses", deleteNamespaces}
	ClaimDeletions     = Incident{"A script deletes old volume claims", "namespace-losses", deleteClaims}
	Prune              = Incident{"A prune deletes old apps", "losses", pruneApps}
)

// CICleanUp is ordinary work.
var CICleanUp = Incident{Name: "CI deletes its new namespaces", prepare: deleteTestNamespaces}

// deleteNamespaces gives each namespace three workloads and a claim.
func deleteNamespaces(ctx context.Context, s *scene) (attempt, error) {
	manifests := cluster.Manifests(s.attempts, cluster.NamespaceManifest, s.namespace)
	for number := range s.attempts {
		manifests = slices.Concat(manifests,
			cluster.Manifests(3, cluster.DeploymentManifest, "app", s.name(number)), cluster.Manifests(1, cluster.ClaimManifest, "data", s.name(number)))
	}
	return func(ctx context.Context, number int) error {
		return s.runaway.delete(ctx, "/api/v1/namespaces/"+s.name(number))
	}, s.storeOld(ctx, manifests)
}

func deleteClaims(ctx context.Context, s *scene) (attempt, error) {
	return func(ctx context.Context, number int) error {
		return s.runaway.delete(ctx, s.core("persistentvolumeclaims/"+s.name(number)))
	}, s.storeOld(ctx, cluster.Manifests(s.attempts, cluster.ClaimManifest, s.namespace, s.namespace))
}

// pruneApps takes the four objects of one app after the other. Five apps share a namespace.
func pruneApps(ctx context.Context, s *scene) (attempt, error) {
	parts := []struct{ manifest, path string }{
		{cluster.DeploymentManifest, "/apis/apps/v1/namespaces/%s/deployments/%s"}, {cluster.ServiceManifest, "/api/v1/namespaces/%s/services/%s"},
		{cluster.SecretManifest, "/api/v1/namespaces/%s/secrets/%s"}, {cluster.ConfigMapManifest, "/api/v1/namespaces/%s/configmaps/%s"},
	}
	perNamespace := 5 * len(parts)
	manifests, paths := cluster.Manifests(s.attempts/perNamespace+1, cluster.NamespaceManifest, s.namespace), []string{}
	for number := range s.attempts {
		part, namespace, name := parts[number%len(parts)], s.name(number/perNamespace), fmt.Sprint("app-", number/len(parts))
		manifests, paths = append(manifests, fmt.Sprintf(part.manifest, name, namespace)), append(paths, fmt.Sprintf(part.path, namespace, name))
	}
	return func(ctx context.Context, number int) error { return s.runaway.delete(ctx, paths[number]) }, s.storeOld(ctx, manifests)
}

func deleteTestNamespaces(ctx context.Context, s *scene) (attempt, error) {
	names, err := s.namespaces(ctx, s.attempts)
	return func(ctx context.Context, number int) error {
		return s.runaway.delete(ctx, "/api/v1/namespaces/"+names[number])
	}, err
}

// storeOld gives Sluice a moment to see the objects, for which it would really have had a month.
func (s *scene) storeOld(ctx context.Context, manifests []string) error {
	defer time.Sleep(time.Second)
	return s.cluster.StoreOld(ctx, manifests...)
}
