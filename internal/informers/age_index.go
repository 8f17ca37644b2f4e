package informers

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
)

// maxOwners bounds the owners that are kept of one object, which a tenant could give thousands.
const maxOwners = 4

// An ageIndex is a reflector's store for one resource. It keeps a few dozen bytes of each object that
// could be a loss, where an informer's store would keep ten times as much.
type ageIndex struct {
	loaded atomic.Bool

	mu sync.RWMutex
	agedObjects
}

type agedObjects struct {
	byNamespace map[string]map[types.UID]*agedObject
	byOwner     map[types.UID][]*agedObject
}

type agedObject struct {
	uid     types.UID
	created int64 // in Unix seconds
	owners  []types.UID
}

func canBeLost(object *metav1.PartialObjectMetadata) bool {
	return object.DeletionTimestamp == nil && object.Labels[v1alpha1.DisposableLabel] != "true"
}

func (a *agedObjects) add(object *metav1.PartialObjectMetadata) {
	if !canBeLost(object) {
		return
	}
	aged := &agedObject{uid: object.UID, created: object.CreationTimestamp.Unix()}
	for _, owner := range object.OwnerReferences[:min(len(object.OwnerReferences), maxOwners)] {
		aged.owners, a.byOwner[owner.UID] = append(aged.owners, owner.UID), append(a.byOwner[owner.UID], aged)
	}
	if a.byNamespace[object.Namespace] == nil {
		a.byNamespace[object.Namespace] = map[types.UID]*agedObject{}
	}
	a.byNamespace[object.Namespace][object.UID] = aged
}

func (a *agedObjects) remove(object *metav1.PartialObjectMetadata) {
	inNamespace := a.byNamespace[object.Namespace]
	aged := inNamespace[object.UID]
	if aged == nil {
		return
	}
	for _, owner := range aged.owners {
		if a.byOwner[owner] = slices.DeleteFunc(a.byOwner[owner], func(o *agedObject) bool { return o == aged }); len(a.byOwner[owner]) == 0 {
			delete(a.byOwner, owner)
		}
	}
	if delete(inNamespace, object.UID); len(inNamespace) == 0 {
		delete(a.byNamespace, object.Namespace)
	}
}

func (x *ageIndex) Add(object any) error { return x.Update(object) }

func (x *ageIndex) Update(object any) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(object.(*metav1.PartialObjectMetadata))
	x.add(object.(*metav1.PartialObjectMetadata))
	return nil
}

func (x *ageIndex) Delete(object any) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(object.(*metav1.PartialObjectMetadata))
	return nil
}

func (x *ageIndex) Replace(objects []any, _ string) error {
	next := agedObjects{map[string]map[types.UID]*agedObject{}, map[types.UID][]*agedObject{}}
	for _, object := range objects {
		next.add(object.(*metav1.PartialObjectMetadata))
	}
	x.mu.Lock()
	x.agedObjects = next
	x.mu.Unlock()
	x.loaded.Store(true)
	return nil
}

func (*ageIndex) Resync() error { return nil }

// Transformer reduces the objects that the reflector gathers from a streamed list.
func (*ageIndex) Transformer() toolscache.TransformFunc {
	return func(object any) (any, error) {
		o := object.(*metav1.PartialObjectMetadata)
		kept := metav1.ObjectMeta{Name: o.Name, Namespace: o.Namespace, UID: o.UID, CreationTimestamp: o.CreationTimestamp, DeletionTimestamp: o.DeletionTimestamp}
		if value, ok := o.Labels[v1alpha1.DisposableLabel]; ok {
			kept.Labels = map[string]string{v1alpha1.DisposableLabel: value}
		}
		for _, owner := range o.OwnerReferences[:min(len(o.OwnerReferences), maxOwners)] {
			kept.OwnerReferences = append(kept.OwnerReferences, metav1.OwnerReference{UID: owner.UID})
		}
		o.ObjectMeta = kept
		return o, nil
	}
}

func (x *ageIndex) countIn(namespace string, createdBy time.Time) (n int) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, object := range x.byNamespace[namespace] {
		if object.created <= createdBy.Unix() {
			n++
		}
	}
	return n
}

func (x *ageIndex) ownedBy(owner types.UID) (uids []types.UID) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, object := range x.byOwner[owner] {
		uids = append(uids, object.uid)
	}
	return uids
}

// countOwnedBy counts an object once, however many of the owners it has.
func (x *ageIndex) countOwnedBy(owners []types.UID, createdBy time.Time) int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	old := sets.New[*agedObject]()
	for _, owner := range owners {
		for _, object := range x.byOwner[owner] {
			if object.created <= createdBy.Unix() {
				old.Insert(object)
			}
		}
	}
	return old.Len()
}
