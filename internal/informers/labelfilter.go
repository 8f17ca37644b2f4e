package informers

import (
	"sync"

	"sluice.dev/sluice/internal/policy"
)

const (
	// maxLabelBytes is the memory up to which a namespace keeps all of its labels.
	// It has room for about a hundred ordinary ones.
	maxLabelBytes = 8 << 10
	// mapEntryBytes is about what a map takes for an entry, apart from its text.
	mapEntryBytes = 48
)

// A labelFilter reduces a namespace with too many labels to those that the
// policies read. Ordinary namespaces keep all of theirs, so that in an ordinary
// cluster a policy that reads a new label needs no new list.
type labelFilter struct {
	mu         sync.Mutex
	keys       policy.NamespaceLabelKeys
	hasDropped bool
}

// apply returns the labels to keep of a namespace.
func (f *labelFilter) apply(namespace string, labels map[string]string) map[string]string {
	size := 0
	for key, value := range labels {
		size += len(key) + len(value) + mapEntryBytes
	}
	if size <= maxLabelBytes {
		return labels
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	kept := map[string]string{}
	for key, value := range labels {
		if f.keys.Has(namespace, key) {
			kept[key] = value
		}
	}
	f.hasDropped = f.hasDropped || len(kept) < len(labels)
	return kept
}

// trySetKeys changes the keys to keep, unless the filter may already have dropped one of them.
func (f *labelFilter) trySetKeys(keys policy.NamespaceLabelKeys) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hasDropped && !f.keys.Covers(keys) {
		return false
	}
	f.keys = keys
	return true
}
