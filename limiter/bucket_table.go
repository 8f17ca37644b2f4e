package limiter

import (
	"iter"
	"math/bits"
)

// A bucketTable is a hash table with its buckets inline, found by linear probing. An
// entry fills one cache line, where a map of pointers would touch three. The
// zero value is empty.
type bucketTable struct {
	entries []entry
	len     int
}

type entry struct {
	id bucketID // zero if the entry is free
	bucket
}

// find returns nil if there is no such bucket. The next insert or drop may move it.
func (t *bucketTable) find(id bucketID) *bucket {
	if t.len > 0 {
		if e := t.probe(id); e.id == id {
			return &e.bucket
		}
	}
	return nil
}

// probe returns the entry of id, or the free one where it would go.
func (t *bucketTable) probe(id bucketID) *entry {
	i, _ := bits.Mul64(id[0], uint64(len(t.entries)))
	for {
		if e := &t.entries[i]; e.id == id || e.id == (bucketID{}) {
			return e
		}
		i++
		if i == uint64(len(t.entries)) {
			i = 0
		}
	}
}

// insert adds a bucket that the table does not have.
func (t *bucketTable) insert(id bucketID, b bucket) *bucket {
	t.len++
	if t.len*6 > len(t.entries)*5 {
		t.rebuild()
	}
	e := t.probe(id)
	*e = entry{id, b}
	return &e.bucket
}

// drop removes the unwanted buckets, and gives their memory back.
func (t *bucketTable) drop(unwanted func(bucketID, *bucket) bool) (dropped int) {
	for e := range t.all() {
		if unwanted(e.id, &e.bucket) {
			*e = entry{}
			dropped++
		}
	}
	t.len -= dropped
	if dropped > 0 {
		t.rebuild() // a hole would end a probe early
	}
	return dropped
}

// rebuild leaves the table two thirds full, which is 96 bytes for a bucket.
func (t *bucketTable) rebuild() {
	old := *t
	t.entries = make([]entry, (t.len*3+1)/2)
	for e := range old.all() {
		*t.probe(e.id) = *e
	}
}

func (t *bucketTable) all() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for i := range t.entries {
			if e := &t.entries[i]; e.id != (bucketID{}) && !yield(e) {
				return
			}
		}
	}
}
