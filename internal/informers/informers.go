// Package informers makes the informers through which Sluice watches the cluster.
// They differ from client-go's own in that no tenant can fill Sluice's memory by
// padding the metadata of an object.
//
// Everything here is safe for concurrent use, but for Namespaces.Keep and Inventory.Want, which
// have one caller. No review waits for the lock of a labelFilter. Only the pricing of a delete takes
// those of the inventory, one at a time and for reading.
package informers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/clock"
)

// pageSize bounds what one list request can make Sluice hold.
const pageSize = 25

// listTimeout bounds the request for one page. It is the API server's own default.
// A busy one takes over 10 s for a page of padded objects, and with a shorter
// timeout the list would never end.
const listTimeout = time.Minute

// trim drops the metadata that can be large and that Sluice never reads.
func trim(object runtime.Object) error {
	metadata, err := meta.Accessor(object)
	if err != nil {
		return err
	}
	metadata.SetAnnotations(nil)
	metadata.SetManagedFields(nil)
	metadata.SetOwnerReferences(nil)
	metadata.SetFinalizers(nil)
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
	relisted := relisting(toolscache.ToListerWatcherWithContext(source), clock.RealClock{})
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		WatchFuncWithContext: relisted.WatchWithContext,
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return listInPages(ctx, pageSize, func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				page, err := relisted.ListWithContext(ctx, options)
				if err != nil {
					return nil, err
				}
				return page, meta.EachListItem(page, trim)
			})
		},
	}, example, resync, indexers)
}

// listInPages returns a whole list or an error. If etcd is compacted between two
// pages, it fails, and the informer starts again from the first page.
//
// It asks for no resource version, because the API server ignores the limit of a
// list that its cache can answer.
func listInPages(ctx context.Context, size int64, readPage pager.ListPageFunc) (runtime.Object, error) {
	pages := pager.ListPager{
		PageSize: size,
		PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, listTimeout)
			defer cancel()
			return readPage(ctx, options)
		},
	}
	list, _, err := pages.ListWithAlloc(ctx, metav1.ListOptions{})
	return list, err
}
