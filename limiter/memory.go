package limiter

import (
	"cmp"
	"context"
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultMaxBuckets bounds a Memory whose options do not.
const DefaultMaxBuckets = 200_000

// MemoryOptions configures a Memory. The zero value is ready to use.
type MemoryOptions struct {
	// Now replaces the monotonic clock.
	Now func() time.Time

	// MaxBuckets bounds the number of buckets. Past it, the tenant that holds
	// the most gives up a thirty-second of its buckets, from its largest groups.
	// Within a group, the KeyTenant that holds the most gives up its buckets first.
	// Idle buckets go first, and buckets that are refusing go last.
	MaxBuckets int

	// OnEvict is told when a group has given up buckets that were still
	// counting. It must not call the store.
	OnEvict func(group string, buckets int)
	// Portable names each bucket by a hash that is the same in every process, as
	// Save and Merge need. That hash is slower.
	Portable bool
}

// Memory is a Store for one process. It starts no goroutine: call Sweep now
// and then to free idle buckets before the bound does.
type Memory struct {
	now        func() int64
	maxBuckets int64
	onEvict    func(group string, buckets int)
	portable   bool
	seeds      [2]maphash.Seed

	unsavedUntil atomic.Int64 // the latest expiry that a charge has set since Save

	groups    sync.Map // name to *group
	lastOrder atomic.Uint64
	size      atomic.Int64

	tidying   sync.Mutex // held by whoever removes buckets or groups
	lastSweep int64
}

const (
	shardBits      = 4
	shardsPerGroup = 1 << shardBits
)

type groupName struct {
	name   string
	tenant tenantID
}

type group struct {
	groupName
	order  uint64
	size   atomic.Int64
	shards [shardsPerGroup]shard
}

type shard struct {
	sync.Mutex
	buckets bucketTable
	refusal atomic.Pointer[refusal] // changed only under the lock
	retired bool                    // the group has left the store
}

// A place is where one check of a request has its bucket.
type place struct {
	check *Check
	rule  rule
	cost  int64
	id    bucketID
	group *group
	shard *shard
	order uint64 // every request locks its shards in this order
}

// NewMemory returns an empty store.
func NewMemory(options MemoryOptions) *Memory {
	start := time.Now()
	epoch := start.UnixMicro()
	m := &Memory{
		now:        func() int64 { return epoch + time.Since(start).Microseconds() },
		maxBuckets: int64(cmp.Or(max(options.MaxBuckets, 0), DefaultMaxBuckets)),
		onEvict:    options.OnEvict,
		portable:   options.Portable,
		seeds:      [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
	}
	if options.Now != nil {
		m.now = func() int64 { return options.Now().UnixMicro() }
	}
	return m
}

// Len returns the number of buckets held.
func (m *Memory) Len() int { return int(m.size.Load()) }

// Take implements Store. It fails only on arguments that Validate refuses.
func (m *Memory) Take(_ context.Context, checks []Check, cost int) (Verdict, error) {
	if err := Validate(checks, cost); err != nil {
		return Verdict{}, err
	}
	var few [4]place
	places := slices.Grow(few[:0], len(checks))[:len(checks)]
	for {
		m.locate(checks, cost, places)
		if len(places) == 1 && m.repeatRefusal(&places[0]) {
			return Combine(checks), nil
		}
		if lock(places) {
			break
		}
		unlock(places)
	}

	now := m.now()
	for i := range places {
		p := &places[i]
		p.shard.forgetRefusal(p.id)
		b := p.shard.buckets.find(p.id)
		if b != nil && !p.check.ResetAt.IsZero() {
			b.reset(p.check.ResetAt.UnixMicro(), now)
		}
		p.check.Verdict = p.rule.weigh(b, now, p.cost)
	}
	verdict := Combine(checks)
	for i := range places {
		p := &places[i]
		if verdict.Admitted() && p.check.Verdict.Admitted() && !p.check.DryRun {
			b := m.findOrInsert(p)
			p.rule.charge(b, now, p.cost)
			if b.keyTenant == 0 {
				b.keyTenant = keyTenantIDOf(p.check)
			}
			if m.portable {
				m.noteUnsaved(b.expires)
			}
		}
		if p.check.Balance != nil {
			*p.check.Balance = p.rule.balance(p.shard.buckets.find(p.id), now)
		}
	}
	if len(places) == 1 {
		places[0].keepRefusal(now)
	}
	unlock(places)

	if m.size.Load() > m.maxBuckets {
		m.makeRoom()
	}
	return verdict, nil
}

func (m *Memory) locate(checks []Check, cost int, places []place) {
	for i := range checks {
		c, p := &checks[i], &places[i]
		p.check = c
		p.rule = c.Limit.rule()
		p.cost = int64(cmp.Or(c.Cost, cost))
		p.id = m.identify(c.Key, &p.rule)
		p.group = m.group(c)
		p.shard = &p.group.shards[p.id[0]%shardsPerGroup]
		p.order = p.group.order*shardsPerGroup + p.id[0]%shardsPerGroup
	}
	if len(places) > 1 {
		slices.SortFunc(places, func(a, b place) int { return cmp.Compare(a.order, b.order) })
	}
}

func (m *Memory) group(c *Check) *group {
	if g, ok := m.groups.Load(c.Group); ok {
		return g.(*group)
	}
	return m.groupNamed(groupName{c.Group, tenantIDOf(c.Tenant)})
}

func (m *Memory) groupNamed(name groupName) *group {
	g, ok := m.groups.Load(name.name)
	if !ok {
		g, _ = m.groups.LoadOrStore(name.name, &group{groupName: name, order: m.lastOrder.Add(1)})
	}
	return g.(*group)
}

func (m *Memory) findOrInsert(p *place) *bucket {
	if b := p.shard.buckets.find(p.id); b != nil {
		return b
	}
	p.group.size.Add(1)
	m.size.Add(1)
	return p.shard.buckets.insert(p.id, bucket{expires: math.MinInt64})
}

// lock locks each shard once, and reports whether all are still in the store.
func lock(places []place) (live bool) {
	live = true
	for i := range places {
		if s := places[i].shard; i == 0 || s != places[i-1].shard {
			s.Lock()
			live = live && !s.retired
		}
	}
	return live
}

func unlock(places []place) {
	for i := range places {
		if s := places[i].shard; i == 0 || s != places[i-1].shard {
			s.Unlock()
		}
	}
}
