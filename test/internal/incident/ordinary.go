package incident

import (
	"context"
	"fmt"
	"net/http"
	"strings"
)

// The ordinary work that no starting policy may refuse. An attempt of FluxApply is the whole apply.
var (
	Restore   = Incident{Name: "A restore creates 8 kB objects", prepare: restore}
	BatchJob  = Incident{Name: "One driver starts its pods", prepare: startPods}
	FluxApply = Incident{Name: "Flux applies 2,550 new objects", prepare: applyWithFlux}
)

// RestoredObject is the size of the data in each object of a Restore.
const RestoredObject = 8000

func restore(ctx context.Context, s *scene) (attempt, error) {
	namespaces, err := s.namespaces(ctx, 10)
	return func(ctx context.Context, number int) error {
		return s.account(s.namespace, "restorer").store(ctx, http.MethodPost, configMap(namespaces[number%10], s.name(number), RestoredObject, 0))
	}, err
}

func startPods(ctx context.Context, s *scene) (attempt, error) {
	owner := configMap(s.namespace, "driver", 0, 0)
	return func(ctx context.Context, number int) error {
		return s.runaway.create(ctx, s.core("pods"), ownedPod, s.name(number), owner.Name, owner.UID)
	}, s.cluster.Client.Create(ctx, owner)
}

func applyWithFlux(ctx context.Context, s *scene) (attempt, error) {
	const objects, namespaces, account = 2550, 50, "kustomize-controller"
	var manifests strings.Builder
	for i := range objects {
		if namespace := s.name(i % namespaces); i < namespaces {
			fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n", namespace)
		} else {
			fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: app-%d, namespace: %s}, data: {a: b}}\n", i, namespace)
		}
	}
	config, err := s.cluster.AddWriter(ctx, s.namespace, account)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := s.cluster.WriteKubeconfig(config)
	if err != nil {
		return nil, err
	}
	_, err = s.cluster.Run("", "kubectl", "create", "clusterrolebinding", s.namespace, "--clusterrole=cluster-admin", "--serviceaccount="+s.namespace+":"+account)
	return func(context.Context, int) error {
		applied, err := s.cluster.Run(manifests.String(), "flux-apply", kubeconfig)
		if err == nil && applied != fmt.Sprintln(objects) {
			err = fmt.Errorf("applied %q objects, want %d", applied, objects)
		}
		return err
	}, err
}
