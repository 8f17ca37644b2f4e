package limiter

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Saved counts are a version byte and the time of saving, and then any number of
// groups. A group is its name's length, its name, its tenant, and its number of
// records. A record is its portableID, used, at, expires and refusedUntil, and its
// number of slots, each a count and a time.
//
// A group with no records adds to the group before it: in the place of a name it has the
// keyTenantID of each of that group's records. It is optional, and release 0.2.0, which
// did not write it, reads it as an empty group.
//
// Hashes are big-endian. Every other number is a signed varint. Times are in
// microseconds: the first since the Unix epoch, and the others since the first.
const (
	recordsVersion = 1

	minRecordBytes = 16 + 5
	keyTenantBytes = 4

	// maxGroupOverhead is the most that a group takes beside its name and its records.
	maxGroupOverhead = 2*binary.MaxVarintLen32 + 8
)

// A record is a bucket outside its store.
type record struct {
	group *groupName
	id    portableID
	bucket

	// turn is how many records of the same owner are saved before this one.
	turn int
}

// An encoder takes records for as long as they fit.
type encoder struct {
	now    int64
	room   int
	groups []*encodedGroup
	byName map[*groupName]*encodedGroup
}

type encodedGroup struct {
	name                *groupName
	records, keyTenants []byte
	count               int64
}

func newEncoder(now int64, maxBytes int) *encoder {
	return &encoder{now: now, room: maxBytes - 1 - binary.MaxVarintLen64, byName: map[*groupName]*encodedGroup{}}
}

// add reports false if the record does not fit.
func (e *encoder) add(r *record) bool {
	g, known := e.byName[r.group]
	hasKeyTenants, needed := r.group.tenant == 0, 0
	if !known {
		g = &encodedGroup{name: r.group}
		needed = len(r.group.name) + maxGroupOverhead
		if hasKeyTenants {
			needed += maxGroupOverhead
		}
	}
	records, keyTenants := e.appendRecord(g.records, r), g.keyTenants
	if hasKeyTenants {
		keyTenants = binary.BigEndian.AppendUint32(keyTenants, uint32(r.keyTenant))
	}
	needed += len(records) - len(g.records) + len(keyTenants) - len(g.keyTenants)
	if needed > e.room {
		return false
	}
	if !known {
		e.groups, e.byName[r.group] = append(e.groups, g), g
	}
	e.room -= needed
	g.records, g.keyTenants = records, keyTenants
	g.count++
	return true
}

func (e *encoder) appendRecord(data []byte, r *record) []byte {
	var slots []slot
	if r.window != nil {
		slots = r.window.slots
	}
	data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, r.id[0]), r.id[1])
	for _, n := range [...]int64{r.used, r.at - e.now, r.expires - e.now, r.refusingFor(e.now), int64(len(slots))} {
		data = binary.AppendVarint(data, n)
	}
	for _, s := range slots {
		data = binary.AppendVarint(binary.AppendVarint(data, s.count), s.latest-e.now)
	}
	return data
}

func (e *encoder) bytes() []byte {
	data := binary.AppendVarint([]byte{recordsVersion}, e.now)
	for _, g := range e.groups {
		data = append(appendGroupHeader(data, *g.name, g.count), g.records...)
		if len(g.keyTenants) > 0 {
			data = appendGroupHeader(data, groupName{name: string(g.keyTenants)}, 0)
		}
	}
	return data
}

func appendGroupHeader(data []byte, group groupName, records int64) []byte {
	data = append(binary.AppendVarint(data, int64(len(group.name))), group.name...)
	return binary.AppendVarint(binary.BigEndian.AppendUint64(data, uint64(group.tenant)), records)
}

// A decoder keeps its first error, and then returns zeros.
type decoder struct {
	rest []byte
	err  error
}

func decodeRecords(data []byte) (records []record, err error) {
	d := &decoder{rest: data}
	if version := d.take(1)[0]; d.err == nil && version != recordsVersion {
		return nil, fmt.Errorf("they have version %d, and this program knows version %d", version, recordsVersion)
	}
	saved := d.number(0, 1<<56)
	lastGroupStart := 0
	for d.err == nil && len(d.rest) > 0 {
		group := &groupName{name: string(d.take(d.number(0, int64(len(d.rest)))))}
		group.tenant = tenantID(d.hash())
		count := d.number(0, int64(len(d.rest)/minRecordBytes))
		if count == 0 {
			d.setKeyTenants(records[lastGroupStart:], []byte(group.name))
		}
		lastGroupStart = len(records)
		for range count {
			records = append(records, d.record(group, saved))
		}
	}
	return records, d.err
}

func (d *decoder) setKeyTenants(records []record, ids []byte) {
	if d.check(len(ids) == keyTenantBytes*len(records)); d.err != nil {
		return
	}
	for i := range records {
		records[i].keyTenant = keyTenantID(binary.BigEndian.Uint32(ids[i*keyTenantBytes:]))
	}
}

// record refuses what would break the arithmetic.
func (d *decoder) record(group *groupName, saved int64) record {
	time := func() int64 { return saved + d.number(-1<<56, 1<<56) }
	r := record{group: group, id: portableID{d.hash(), d.hash()}}
	r.used, r.at, r.expires = d.number(0, 1<<62), time(), time()
	if refusedUntil := time(); refusedUntil > saved {
		r.refusedUntil = unixSecondOf(refusedUntil)
	}

	window, inSlots := &slidingWindow{}, int64(0)
	for range d.number(0, 2*maxSlots) {
		s := slot{d.number(0, maxCount), time()}
		window.slots, inSlots = append(window.slots, s), inSlots+s.count
	}
	if r.id.algorithm() == SlidingWindow {
		r.window = window
		d.check(inSlots == r.used)
	}
	d.check(r.id[1]&4 != 0 && r.at < r.expires && r.expires-r.at <= 2*maxRefill.Microseconds())
	return r
}

func (d *decoder) check(sound bool) {
	if !sound && d.err == nil {
		d.err = errors.New("they are damaged")
	}
}

func (d *decoder) take(n int64) []byte {
	if d.check(n <= int64(len(d.rest))); d.err != nil {
		return make([]byte, n)
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) hash() uint64 { return binary.BigEndian.Uint64(d.take(8)) }

func (d *decoder) number(least, most int64) int64 {
	n, size := binary.Varint(d.rest)
	if d.check(size > 0 && least <= n && n <= most); d.err != nil {
		return 0
	}
	d.rest = d.rest[size:]
	return n
}
