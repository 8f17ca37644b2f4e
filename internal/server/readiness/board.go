// Package readiness holds what this replica has found about each policy. The
// status and the metrics both read it.
package readiness

import (
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/policy/diagnosis"
)

// An Entry is the finding on one generation of a policy.
type Entry struct {
	Generation int64
	diagnosis.Finding
}

// A Board is safe for concurrent use. The zero value is empty.
type Board struct {
	entries atomic.Pointer[map[types.UID]Entry]
}

// Publish replaces every entry. The map must not change afterwards.
func (b *Board) Publish(entries map[types.UID]Entry) { b.entries.Store(&entries) }

// Get reports false for a policy that has not been checked yet.
func (b *Board) Get(uid types.UID) (entry Entry, ok bool) {
	if entries := b.entries.Load(); entries != nil {
		entry, ok = (*entries)[uid]
	}
	return entry, ok
}

// Published reports whether the policies have been checked at all.
func (b *Board) Published() bool { return b.entries.Load() != nil }
