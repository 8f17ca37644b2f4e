package limiter

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

const (
	// A flood at the bound would otherwise scan the table for every request.
	sweepSpacing  = int64(time.Second / time.Microsecond)
	evictionShare = 32 // a tenant gives up one bucket in this many
)

// A holding is the groups of one tenant.
type holding struct {
	groups []*group
	size   int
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
		largest := m.largestHolding()
		// Freeing less than a batch would have the next new key scan the table again.
		short := largest.size/evictionShare + 1
		for _, g := range largest.groups {
			short -= m.dropExpired(g, now)
		}
		if short > 0 {
			m.level(largest.groups, short, now)
		}
	}
}

func (m *Memory) largestHolding() *holding {
	largest, byTenant := &holding{}, map[tenantID]*holding{}
	for g := range m.allGroups() {
		h := byTenant[g.tenant]
		if h == nil {
			h = &holding{}
			if g.tenant != 0 {
				byTenant[g.tenant] = h
			}
		}
		h.groups, h.size = append(h.groups, g), h.size+int(g.size.Load())
		if h.size > largest.size {
			largest = h
		}
	}
	return largest
}

// level frees n buckets by cutting the largest of the groups down to one size,
// so a group loses nothing while another has more.
func (m *Memory) level(groups []*group, n int, now int64) {
	above := func(size int) (buckets int) {
		for _, g := range groups {
			buckets += max(0, int(g.size.Load())-size)
		}
		return buckets
	}
	size := max(0, sort.Search(above(0), func(size int) bool { return above(size) < n })-1)
	for _, g := range groups {
		if excess := min(n, int(g.size.Load())-size); excess > 0 {
			m.evict(g, excess, now)
			n -= excess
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
