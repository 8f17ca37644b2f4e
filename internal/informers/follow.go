package informers

import (
	"context"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
)

// Follow watches one object until ctx ends. It calls changed with each version, and with
// nil when the object is deleted. The function that it returns gives the latest version,
// or nil. Neither may modify the object.
func Follow[T any, Object interface {
	*T
	runtime.Object
}](ctx context.Context, api toolscache.Getter, resource, namespace, name string, changed func(Object)) (latest func() Object) {
	source := toolscache.NewListWatchFromClient(api, resource, namespace, fields.OneTermEqualSelector("metadata.name", name))
	informer := New(source, Object(new(T)), 0, toolscache.Indexers{})
	// This fails only for an informer that has stopped.
	_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { changed(object.(Object)) },
		UpdateFunc: func(_, object any) { changed(object.(Object)) },
		DeleteFunc: func(any) { changed(nil) },
	})
	go informer.RunWithContext(ctx)
	return func() Object {
		stored, _, _ := informer.GetStore().GetByKey(namespace + "/" + name)
		object, _ := stored.(Object)
		return object
	}
}
