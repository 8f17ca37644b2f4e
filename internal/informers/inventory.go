package informers

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
)

// inventoryPageSize can be large, because a page is reduced as it is read.
const inventoryPageSize = 500

// An Inventory knows the age and the owners of every workload and claim, by which a
// policy in Losses prices a namespace or an owner. It watches nothing until it is wanted.
type Inventory struct {
	clients  kubernetes.Interface
	metadata metadata.Interface
	// lifetime is the parent of every watch's context.
	lifetime context.Context

	current atomic.Pointer[indexes]
}

type indexes struct {
	workloads []*ageIndex
	claims    *ageIndex
	stop      context.CancelFunc
}

// NewInventory returns an Inventory that stops watching when ctx ends. The configuration
// must have no timeout, which would end a watch.
func NewInventory(ctx context.Context, config *rest.Config) (*Inventory, error) {
	clients, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	resources, err := metadata.NewForConfig(config)
	return &Inventory{clients: clients, metadata: resources, lifetime: ctx}, err
}

// Want starts or stops the watches. It does not wait for them.
func (v *Inventory) Want(wanted bool) {
	switch current := v.current.Load(); {
	case wanted && current == nil:
		ctx, stop := context.WithCancel(v.lifetime)
		next := &indexes{claims: v.watch(ctx, v.clients.CoreV1().RESTClient(), "persistentvolumeclaims"), stop: stop}
		for _, resource := range []string{"deployments", "statefulsets", "daemonsets"} {
			next.workloads = append(next.workloads, v.watch(ctx, v.clients.AppsV1().RESTClient(), resource))
		}
		v.current.Store(next)
	case !wanted && current != nil:
		current.stop()
		v.current.Store(nil)
	}
}

func (v *Inventory) watch(ctx context.Context, api rest.Interface, resource string) *ageIndex {
	type read struct {
		identity
		Labels struct {
			Disposable string `json:"sluice.dev/disposable"`
		} `json:"labels"`
		Owners []struct {
			UID types.UID `json:"uid"`
		} `json:"ownerReferences"`
	}
	readPage := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return listMetadata(ctx, api.Get().Resource(resource), options, func(r *read) metav1.ObjectMeta {
			kept := r.objectMeta()
			if r.Labels.Disposable != "" {
				kept.Labels = map[string]string{v1alpha1.DisposableLabel: r.Labels.Disposable}
			}
			for _, owner := range r.Owners[:min(len(r.Owners), maxOwners)] {
				kept.OwnerReferences = append(kept.OwnerReferences, metav1.OwnerReference{UID: owner.UID})
			}
			return kept
		})
	}
	index := &ageIndex{}
	go toolscache.NewReflectorWithOptions(&toolscache.ListWatch{
		WatchFuncWithContext: v.metadata.Resource(api.APIVersion().WithResource(resource)).Watch,
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return listInPages(ctx, inventoryPageSize, readPage)
		},
	}, &metav1.PartialObjectMetadata{}, index, toolscache.ReflectorOptions{Name: resource}).RunWithContext(ctx)
	return index
}

// loaded returns nil until every resource has been listed.
func (v *Inventory) loaded() *indexes {
	current := v.current.Load()
	if current == nil || !current.claims.loaded.Load() || slices.ContainsFunc(current.workloads, func(x *ageIndex) bool { return !x.loaded.Load() }) {
		return nil
	}
	return current
}

// Loading reports whether the inventory is wanted, and not complete yet.
func (v *Inventory) Loading() bool { return v.current.Load() != nil && v.loaded() == nil }

// Contents is for losses.Cluster.
func (v *Inventory) Contents(namespace string, createdBy time.Time) (workloads, claims int, ok bool) {
	current := v.loaded()
	if current == nil {
		return 0, 0, false
	}
	for _, index := range current.workloads {
		workloads += index.countIn(namespace, createdBy)
	}
	return workloads, current.claims.countIn(namespace, createdBy), true
}

// Claims is for losses.Cluster.
func (v *Inventory) Claims(owner string, createdBy time.Time) (claims int, ok bool) {
	current := v.loaded()
	if current == nil {
		return 0, false
	}
	owners := []types.UID{types.UID(owner)}
	for _, index := range current.workloads {
		owners = append(owners, index.ownedBy(types.UID(owner))...)
	}
	return current.claims.countOwnedBy(owners, createdBy), true
}
