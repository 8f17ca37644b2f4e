package limiter

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

const (
	// A flood at the bound would otherwise scan the table for every request.
	sweepSpacing  = int64(time.Second / time.Microsecond)
	evictionShare = 32 // a group gives up one bucket in this many
)

// Sweep drops the buckets that are as good as new. It changes no answer.
func (m *Memory) Sweep() {
	m.tidying.Lock()
	defer m.tidying.Unlock()
	m.sweep(m.now())
}

// Forget drops every bucket of a group.
func (m *Memory) Forget(name string) {
	m.tidying.Lock()
	defer m.tidying.Unlock()
	if g, ok := m.groups.Load(name); ok {
		m.retire(g.(*group), true)
	}
}

func (m *Memory) sweep(now int64) {
	m.lastSweep = now
	for g := range m.allGroups() {
		m.dropExpired(g, now)
		if g.size.Load() == 0 {
			m.retire(g, false)
		}
	}
}

// retire takes a group out of the store, if it is empty or force is set.
func (m *Memory) retire(g *group, force bool) {
	for i := range g.shards {
		g.shards[i].Lock()
		defer g.shards[i].Unlock()
	}
	if !force && g.size.Load() > 0 {
		return
	}
	for i := range g.shards {
		g.shards[i].retired = true
	}
	m.groups.Delete(g.name)
	m.size.Add(-g.size.Load())
}

// makeRoom brings the store back within its bound.
func (m *Memory) makeRoom() {
	m.tidying.Lock()
	defer m.tidying.Unlock()
	now := m.now()
	if now-m.lastSweep >= sweepSpacing {
		m.sweep(now)
	}
	for m.size.Load() > m.maxBuckets {
		var largest *group
		for g := range m.allGroups() {
			if largest == nil || g.size.Load() > largest.size.Load() {
				largest = g
			}
		}
		// Freeing less than a batch would have the next new key scan the table again.
		batch := int(largest.size.Load())/evictionShare + 1
		if short := batch - m.dropExpired(largest, now); short > 0 {
			m.evict(largest, short, now)
		}
	}
}

// evict drops the n buckets of g that have the least to lose.
func (m *Memory) evict(g *group, n int, now int64) {
	type candidate struct {
		id       bucketID
		refusing int64 // for how much longer
		used     int64
	}
	candidates := make([]candidate, 0, g.size.Load())
	for i := range g.shards {
		s := &g.shards[i]
		s.Lock()
		for e := range s.buckets.all() {
			candidates = append(candidates, candidate{e.id, max(0, e.refusedUntil-now), e.used})
		}
		s.Unlock()
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.refusing, b.refusing), cmp.Compare(a.used, b.used))
	})

	victims := map[bucketID]bool{}
	for _, c := range candidates[:min(n, len(candidates))] {
		victims[c.id] = true
	}
	evicted := m.drop(g, func(id bucketID, _ *bucket) bool { return victims[id] })
	if m.onEvict != nil {
		m.onEvict(g.name, evicted)
	}
}

func (m *Memory) dropExpired(g *group, now int64) int {
	return m.drop(g, func(_ bucketID, b *bucket) bool { return b.expires <= now })
}

func (m *Memory) drop(g *group, unwanted func(bucketID, *bucket) bool) (dropped int) {
	for i := range g.shards {
		s := &g.shards[i]
		s.Lock()
		n := s.buckets.drop(unwanted)
		g.size.Add(int64(-n))
		m.size.Add(int64(-n))
		s.Unlock()
		dropped += n
	}
	return dropped
}

func (m *Memory) allGroups() iter.Seq[*group] {
	return func(yield func(*group) bool) {
		for _, g := range m.groups.Range {
			if !yield(g.(*group)) {
				return
			}
		}
	}
}
