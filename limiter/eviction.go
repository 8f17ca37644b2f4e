package limiter

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"
)

const (
	// A flood at the bound would otherwise scan the table for every request.
	sweepSpacing  = int64(time.Second / time.Microsecond)
	evictionShare = 32 // a tenant gives up one bucket in this many
)

// tenantGroups are the groups of one tenant, and the number of their buckets.
type tenantGroups struct {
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
		largest := m.largestTenant()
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

func (m *Memory) largestTenant() *tenantGroups {
	largest, byTenant := &tenantGroups{}, map[tenantID]*tenantGroups{}
	for g := range m.allGroups() {
		h := byTenant[g.tenant]
		if h == nil {
			h = &tenantGroups{}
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
	sizes := make([]int, len(groups))
	for i, g := range groups {
		sizes[i] = int(g.size.Load())
	}
	size := levelThatFrees(sizes, n)
	for i, g := range groups {
		if excess := min(n, sizes[i]-size); excess > 0 {
			m.evict(g, excess, now)
			n -= excess
		}
	}
}

// levelThatFrees returns the largest size to which some sizes can be cut so that at least n is freed.
func levelThatFrees(sizes []int, n int) int {
	above := func(level int) (freed int) {
		for _, size := range sizes {
			freed += max(0, size-level)
		}
		return freed
	}
	return max(0, sort.Search(above(0)+1, func(level int) bool { return above(level) < n })-1)
}

// evict drops n buckets of g. They come from the key tenants that hold the most, and
// are those of their buckets that have the least to lose.
func (m *Memory) evict(g *group, n int, now int64) {
	type candidate struct {
		id           bucketID
		used         int64
		refusedUntil unixSecond // zero if it is not refusing
		keyTenant    keyTenantID
	}
	candidates := make([]candidate, 0, g.size.Load())
	for i := range g.shards {
		s := &g.shards[i]
		s.Lock()
		for e := range s.buckets.all() {
			c := candidate{id: e.id, used: e.used, keyTenant: e.keyTenant}
			if e.refusingFor(now) > 0 {
				c.refusedUntil = e.refusedUntil
			}
			candidates = append(candidates, c)
		}
		s.Unlock()
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.refusedUntil, b.refusedUntil), cmp.Compare(a.used, b.used))
	})

	held := map[keyTenantID]int{}
	for _, c := range candidates {
		held[c.keyTenant]++
	}
	// Cutting every key tenant to just above the level frees too few. The rest comes from those that are then the largest.
	level, victims := levelThatFrees(slices.Collect(maps.Values(held)), n), map[bucketID]bool{}
	for _, keep := range []int{level + 1, level} {
		for _, c := range candidates {
			if len(victims) < n && held[c.keyTenant] > keep && !victims[c.id] {
				victims[c.id] = true
				held[c.keyTenant]--
			}
		}
	}
	evicted := m.drop(g, func(id bucketID, _ *bucket) bool { return victims[id] })
	if m.onEvict != nil {
		m.onEvict(g.name, evicted)
	}
}
