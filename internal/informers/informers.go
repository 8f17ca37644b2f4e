// Package informers makes the informers through which Sluice watches the cluster.
package informers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy/rawpolicy"
)

// pageSize bounds what one list request can make Sluice hold.
const pageSize = 25

// listTimeout bounds the request for one page.
const listTimeout = 10 * time.Second

// trim drops what a tenant can make large and Sluice never reads. Sluice writes
// to a policy only through its status subresource, which ignores these fields.
func trim(object runtime.Object) error {
	metadata, err := meta.Accessor(object)
	if err != nil {
		return err
	}
	metadata.SetAnnotations(nil)
	metadata.SetManagedFields(nil)
	metadata.SetOwnerReferences(nil)
	metadata.SetFinalizers(nil)
	if _, isPolicy := object.(rawpolicy.Policy); isPolicy {
		isFreeze := metadata.GetLabels()[v1alpha1.FreezeLabel] == "true"
		if metadata.SetLabels(nil); isFreeze {
			metadata.SetLabels(map[string]string{v1alpha1.FreezeLabel: "true"})
		}
	}
	return nil
}

// Trim is the transform of every informer.
func Trim(object any) (any, error) {
	if typed, ok := object.(runtime.Object); ok {
		return object, trim(typed)
	}
	return object, nil
}

// New returns an informer that lists in small pages, and trims each as it
// comes. Where the API server cannot stream a list, the usual informer reads all
// of it before it trims any.
func New(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	source = relisting(toolscache.ToListerWatcherWithContext(source), clock.RealClock{})
	whole := toolscache.ToListerWatcherWithContext(source)
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		WatchFuncWithContext: whole.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// The API server ignores the limit of a list that its cache can answer.
			options.Limit, options.ResourceVersion, options.ResourceVersionMatch = pageSize, "", ""
			ctx, cancel := context.WithTimeout(ctx, listTimeout)
			defer cancel()
			page, err := whole.ListWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			return page, meta.EachListItem(page, trim)
		},
	}, example, resync, indexers)
}
