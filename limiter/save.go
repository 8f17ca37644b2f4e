package limiter

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"
)

var errNotPortable = errors.New("limiter: the store was made without MemoryOptions.Portable")

// Unsaved returns how long it takes until every bucket that was charged since the
// last Save is as good as new. It says how much a restart would lose.
func (m *Memory) Unsaved() time.Duration {
	return time.Duration(max(0, m.unsavedUntil.Load()-m.now())) * time.Microsecond
}

func (m *Memory) noteUnsaved(expires int64) {
	for until := m.unsavedUntil.Load(); until < expires; until = m.unsavedUntil.Load() {
		if m.unsavedUntil.CompareAndSwap(until, expires) {
			return
		}
	}
}

// Save returns the counts of a Portable store in at most maxBytes, for Merge. They
// hold the name of each group, but only hashes of keys and tenants. Every later
// version of this package can read them.
//
// If not all buckets fit, their owners take turns. An owner is a Tenant, or a KeyTenant
// of the groups that have no Tenant, and all buckets with neither have one owner. Each
// saves its refusing buckets first, and then those that take longest to refill. Dropped
// says how many buckets of each group were left out.
func (m *Memory) Save(maxBytes int) (data []byte, dropped map[string]int, err error) {
	if !m.portable {
		return nil, nil, errNotPortable
	}
	m.unsavedUntil.Store(0)
	now := m.now()
	records, dropped := m.recordsToSave(now, maxBytes/minRecordBytes)

	e := newEncoder(now, maxBytes)
	for i := range records {
		if !e.add(&records[i]) {
			break
		}
		dropped[records[i].group.name]--
	}
	maps.DeleteFunc(dropped, func(_ string, left int) bool { return left == 0 })
	return e.bytes(), dropped, nil
}

// recordsToSave returns the first so many records in the order of saving, and the number
// of buckets that still count in each group. It never holds a copy of the whole table.
func (m *Memory) recordsToSave(now int64, most int) (records []record, live map[string]int) {
	live = map[string]int{}
	for g := range m.allGroups() {
		name := &groupName{g.name, g.tenant}
		for i := range g.shards {
			before := len(records)
			records = m.appendRecords(records, name, &g.shards[i], now)
			live[g.name] += len(records) - before
			if len(records) > 2*most {
				records = firstInTurns(records, most, now)
			}
		}
	}
	return firstInTurns(records, most, now), live
}

// firstInTurns sorts records into the order of saving, and keeps the first so many.
func firstInTurns(records []record, most int, now int64) []record {
	byWorth := func(a, b *record) int {
		return cmp.Or(cmp.Compare(min(1, b.refusingFor(now)), min(1, a.refusingFor(now))), cmp.Compare(b.expires, a.expires), cmp.Compare(a.id[0], b.id[0]))
	}
	slices.SortFunc(records, func(a, b record) int { return byWorth(&a, &b) })

	type owner struct {
		tenant    tenantID
		keyTenant keyTenantID
	}
	turnsTaken := map[owner]int{}
	for i := range records {
		r := &records[i]
		o := owner{r.group.tenant, r.keyTenant}
		r.turn = turnsTaken[o]
		turnsTaken[o]++
	}
	slices.SortFunc(records, func(a, b record) int {
		if a.turn != b.turn {
			return cmp.Compare(a.turn, b.turn)
		}
		return byWorth(&a, &b)
	})
	return records[:min(len(records), most)]
}

func (m *Memory) appendRecords(records []record, group *groupName, s *shard, now int64) []record {
	s.Lock()
	defer s.Unlock()
	for e := range s.buckets.all() {
		if e.expires > now {
			r := record{group: group, id: m.portableID(e.id), bucket: e.bucket}
			if e.window != nil {
				r.window = &slidingWindow{slices.Clone(e.window.slots)}
			}
			records = append(records, r)
		}
	}
	return records
}
