package informers

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/internal/policy"
)

// Namespaces holds the labels of every namespace, as far as the policies read them.
// It loads nothing until Keep has told it which labels those are.
type Namespaces struct {
	core     rest.Interface
	metadata metadata.ResourceInterface

	// lifetime is the parent of every informer's context.
	lifetime context.Context

	current atomic.Pointer[namespaceInformer]
	// gaveUp is when a namespace was last waited for in vain.
	gaveUp atomic.Pointer[time.Time]
}

// A namespaceInformer is a running informer, with the filter that its namespaces have been through.
type namespaceInformer struct {
	store  toolscache.Store
	filter *labelFilter
	stop   context.CancelFunc
}

// NewNamespaces returns Namespaces that stop watching when ctx ends. The configuration
// must have no timeout, which would end a watch.
func NewNamespaces(ctx context.Context, config *rest.Config) (*Namespaces, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	resources, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Namespaces{core: core.RESTClient(), metadata: resources.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")), lifetime: ctx}, nil
}

// Get returns nil for a namespace that is not known. The caller must not change the result.
func (n *Namespaces) Get(name string) *metav1.ObjectMeta {
	if informer := n.current.Load(); informer != nil {
		if namespace, found, _ := informer.store.GetByKey(name); found {
			return &namespace.(*metav1.PartialObjectMetadata).ObjectMeta
		}
	}
	return nil
}

// Labels is a policy.NamespaceLabels. It never copies, so the caller must not change the map.
func (n *Namespaces) Labels(name string) map[string]string {
	if namespace := n.await(name); namespace != nil {
		return namespace.Labels
	}
	return policy.BareNamespace(name)
}

// await is Get, but gives the watch a moment, because the first write in a namespace can overtake it.
// After a wait in vain it does not wait for a while, so a watch that has stalled slows few writes.
func (n *Namespaces) await(name string) *metav1.ObjectMeta {
	const patience, pause = 100 * time.Millisecond, 10 * time.Second
	namespace := n.Get(name)
	if gaveUp := n.gaveUp.Load(); namespace != nil || gaveUp != nil && time.Since(*gaveUp) < pause {
		return namespace
	}
	if wait.PollUntilContextTimeout(context.Background(), time.Millisecond, patience, true, func(context.Context) (bool, error) {
		namespace = n.Get(name)
		return namespace != nil, nil
	}) != nil {
		n.gaveUp.Store(new(time.Now()))
	}
	return namespace
}

// IsTerminating reports whether a namespace is known to have been deleted.
func (n *Namespaces) IsTerminating(name string) bool {
	namespace := n.Get(name)
	return namespace != nil && namespace.DeletionTimestamp != nil
}

// Keep returns once Labels has these keys for every namespace. If one of them may
// have been dropped, that takes a new informer. The old one serves until the new one is full.
func (n *Namespaces) Keep(ctx context.Context, keys policy.NamespaceLabelKeys) error {
	old := n.current.Load()
	if old != nil && old.filter.trySetKeys(keys) {
		return nil
	}
	next, err := n.load(ctx, &labelFilter{keys: keys})
	if err != nil {
		return fmt.Errorf("loading the labels of namespaces: %w", err)
	}
	n.current.Store(next)
	if old != nil {
		old.stop()
	}
	return nil
}

// load starts an informer, and waits until it has every namespace.
func (n *Namespaces) load(ctx context.Context, filter *labelFilter) (*namespaceInformer, error) {
	informer := New(&toolscache.ListWatch{
		WatchFuncWithContext: n.metadata.Watch,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return n.listPage(ctx, options, filter)
		},
	}, &metav1.PartialObjectMetadata{}, 0, nil)
	err := informer.SetTransform(func(object any) (any, error) {
		if namespace, ok := object.(*metav1.PartialObjectMetadata); ok {
			namespace.Labels = filter.apply(namespace.Name, namespace.Labels)
		}
		return Trim(object)
	})
	if err != nil {
		return nil, err
	}

	running, stop := context.WithCancel(n.lifetime)
	go informer.RunWithContext(running)
	select {
	case <-informer.HasSyncedChecker().Done():
		return &namespaceInformer{store: informer.GetStore(), filter: filter, stop: stop}, nil
	case <-ctx.Done():
		stop()
		return nil, ctx.Err()
	}
}

// listPage filters each namespace as it arrives.
func (n *Namespaces) listPage(ctx context.Context, options metav1.ListOptions, filter *labelFilter) (runtime.Object, error) {
	type read struct {
		identity
		Labels map[string]string `json:"labels"`
	}
	return listMetadata(ctx, n.core.Get().Resource("namespaces"), options, func(r *read) metav1.ObjectMeta {
		kept := r.objectMeta()
		kept.Labels = filter.apply(r.Name, r.Labels)
		return kept
	})
}
