package cluster

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const month = 30 * 24 * time.Hour

// The manifests of small objects, for fmt. Each takes a name, and then a namespace if it has one.
const (
	NamespaceManifest  = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q},"spec":{"finalizers":["kubernetes"]},"status":{"phase":"Active"}}`
	ConfigMapManifest  = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q,"namespace":%q}}`
	SecretManifest     = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":%q,"namespace":%q}}`
	ServiceManifest    = `{"apiVersion":"v1","kind":"Service","metadata":{"name":%q,"namespace":%q},"spec":{"type":"ExternalName","externalName":"example.invalid"}}`
	DeploymentManifest = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":%[1]q,"namespace":%[2]q},"spec":{"replicas":0,"paused":true,` +
		`"selector":{"matchLabels":{"app":%[1]q}},"template":{"metadata":{"labels":{"app":%[1]q}},"spec":{"containers":[{"name":"main","image":"example.invalid/main"}]}}}}`
	ClaimManifest = `{"apiVersion":"v1","kind":"PersistentVolumeClaim","metadata":{"name":%q,"namespace":%q,"finalizers":["kubernetes.io/pvc-protection"]},` +
		`"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}`
)

// Manifests fills in one of those so many times, with the names prefix-0, prefix-1 and so on.
func Manifests(count int, manifest, prefix string, namespace ...any) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprintf(manifest, append([]any{fmt.Sprint(prefix, "-", i)}, namespace...)...))
	}
	return all
}

// StoreOld stores objects that were created a month ago, or makes stored ones so old. The API
// server lets nobody set that time, so this writes JSON to etcd itself. It returns once the
// API server reads the last of them.
func (c *Cluster) StoreOld(ctx context.Context, manifests ...string) error {
	const mostInTransaction = 128
	var last *unstructured.Unstructured
	for some := range slices.Chunk(manifests, mostInTransaction) {
		var puts []string
		for _, manifest := range some {
			last = &unstructured.Unstructured{}
			if err := yaml.Unmarshal([]byte(manifest), last); err != nil {
				return err
			}
			put, err := putOld(last)
			if err != nil {
				return err
			}
			puts = append(puts, put)
		}
		if err := c.tellEtcd("v3/kv/txn", `{"success":[`+strings.Join(puts, ",")+`]}`); err != nil {
			return err
		}
	}
	return Await(ctx, func() error {
		err := c.Client.Get(ctx, client.ObjectKeyFromObject(last), last)
		if err == nil && time.Since(last.GetCreationTimestamp().Time) < month {
			err = fmt.Errorf("%s is still young", last.GetName())
		}
		return err
	})
}

func putOld(object *unstructured.Unstructured) (string, error) {
	if object.GetUID() == "" {
		object.SetUID(uuid.NewUUID())
	}
	object.SetResourceVersion("")
	object.SetCreationTimestamp(metav1.NewTime(time.Now().Add(-month)))
	text, err := object.MarshalJSON()

	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	prefix := cmp.Or(map[string]string{"services": "services/specs", "nodes": "minions"}[resource.Resource], resource.Resource)
	if !scheme.Scheme.IsGroupRegistered(resource.Group) || resource.Group == "apiextensions.k8s.io" {
		prefix = path.Join(resource.Group, prefix)
	}
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf(`{"requestPut":{"key":%q,"value":%q}}`, encode([]byte(path.Join("/registry", prefix, object.GetNamespace(), object.GetName()))), encode(text)), err
}
