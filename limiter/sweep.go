package limiter

import "iter"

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

func (m *Memory) dropExpired(g *group, now int64) int {
	return m.drop(g, func(_ bucketID, b *bucket) bool { return b.expires <= now })
}

func (m *Memory) drop(g *group, unwanted func(bucketID, *bucket) bool) (dropped int) {
	for i := range g.shards {
		s := &g.shards[i]
		s.Lock()
		n := s.buckets.drop(unwanted)
		s.refusal.Store(nil)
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
