// Package etcdmodel is a model of etcd's file, for specs that cover weeks. A spec in
// test/integration holds it to a real etcd. It is not safe for concurrent use.
package etcdmodel

import (
	"maps"
	"slices"
	"time"
)

const (
	compactionInterval = 5 * time.Minute
	countInterval      = time.Minute
)

// A Count is the objects of one resource, and the sum of their sizes.
type Count struct{ Objects, Bytes int64 }

// An Etcd is one etcd, and the API server's view of it.
type Etcd struct {
	// Members has the size of each member's file. They hold the same revisions, but one
	// that was defragmented later has fewer free pages.
	Members []int64
	// Used is what the revisions take of each file.
	Used int64
	// Reported is what the API server last counted. It is replaced, and never changed.
	Reported map[string]Count

	live map[string]Count
	// A compaction frees what was obsolete at the one before.
	obsolete, obsoleteBefore int64
	compacted, counted       time.Time
}

// New returns an etcd that holds nothing, in files of some sizes.
func New(now time.Time, members ...int64) *Etcd {
	return &Etcd{Members: members, live: map[string]Count{}, compacted: now}
}

// Size returns that of the largest file.
func (e *Etcd) Size() int64 { return slices.Max(e.Members) }

// footprint returns what a revision takes of the file. One of just over half a page has a page to itself.
func footprint(size int) int64 {
	switch {
	case size == 0:
		return 0
	case size > 2000 && size < 4000:
		return 4096
	}
	return int64(size)*11/10 + 150
}

// Write replaces a revision by another. A size of zero stands for none, as in a create or a delete.
func (e *Etcd) Write(resource string, replaced, stored int) {
	count := e.live[resource]
	count.Bytes += int64(stored - replaced)
	if replaced == 0 {
		count.Objects++
	} else if stored == 0 {
		count.Objects--
	}
	e.live[resource] = count

	e.Used, e.obsolete = e.Used+footprint(stored), e.obsolete+footprint(replaced)
	for i, size := range e.Members {
		e.Members[i] = max(size, e.Used) // free pages are used first
	}
}

// Advance lets the API server compact and count, as often as it would have by a time.
func (e *Etcd) Advance(now time.Time) {
	for now.Sub(e.compacted) >= compactionInterval {
		e.compacted = e.compacted.Add(compactionInterval)
		e.Used, e.obsoleteBefore, e.obsolete = e.Used-e.obsoleteBefore, e.obsolete, 0
	}
	if now.Sub(e.counted) >= countInterval {
		e.counted, e.Reported = now, maps.Clone(e.live)
	}
}

// Compact frees every obsolete revision at once, as an operator can.
func (e *Etcd) Compact() {
	e.Used, e.obsolete, e.obsoleteBefore = e.Used-e.obsolete-e.obsoleteBefore, 0, 0
}

// Defragment gives back the free pages of every member.
func (e *Etcd) Defragment() {
	for i := range e.Members {
		e.Members[i] = e.Used
	}
}
