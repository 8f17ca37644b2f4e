package stats

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
)

// partRetention is how long a part is kept while it cannot be saved.
const partRetention = 6 * time.Hour

// A part is what one replica has recorded between two saves. It is immutable. Any replica may
// save a part that is sealed, and the stored history says which parts it has. So the
// replicas need no leader, and one write serves all that share their parts.
type part struct {
	Replica string
	history.PartID
	Sealed  bool
	History history.History
}

// parts are the table's history. The table's mutex guards them.
type parts struct {
	replica  string
	sealed   int // how many parts this replica has sealed
	recorder *history.Recorder
	stored   history.History
	// unsaved has the parts of all replicas that stored lacks, in the order of their numbers.
	unsaved []*part
}

func (t *Table) record(w *policy.Write, d *admission.Decision) {
	stored, added := admission.Footprint(w)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recorder.Add(w, d, stored, added)
}

// watch notes that writes were counted up to now, and a reading of etcd, which may be nil.
func (t *Table) watch(from, now time.Time, reading *history.Storage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recorder.Watch(from, now)
	t.recorder.Read(now, reading)
}

// openPart returns what is being recorded, without its demands.
func (t *Table) openPart() *part {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.recording()
}

func (t *Table) recording() *part {
	return &part{Replica: t.replica, PartID: history.PartID{Number: t.sealed + 1, End: t.clock.Now().UTC()}, History: t.recorder.History()}
}

// seal ends the open part, unless it is empty. Only one goroutine may call it.
func (t *Table) seal(isLast bool) {
	t.mu.Lock()
	p := t.recording()
	settledBy := t.now()
	if isLast {
		settledBy = time.Time{}
	}
	if p.History.Demands = t.demands("", settledBy); len(p.History.Watched)+len(p.History.Spans)+len(p.History.Demands) == 0 {
		t.mu.Unlock()
		return
	}
	for _, r := range t.rows {
		r.meter.Reset(settledBy)
	}
	// A question finds the part while it is folded, which takes too long to hold the mutex.
	t.sealed, t.recorder, t.unsaved = p.Number, history.NewRecorder(history.Step), append(slices.Clip(t.unsaved), p)
	t.mu.Unlock()

	folded := *p
	folded.Sealed = true
	folded.History.Shrink(p.End, 1)
	t.keepParts(&folded)
}

// lastSealed returns nil if this replica has no part that waits to be saved.
func (t *Table) lastSealed() (last *part) {
	for _, p := range t.unsavedParts() {
		if p.Replica == t.replica && p.Sealed {
			last = p
		}
	}
	return last
}

func (t *Table) unsavedParts() []*part {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unsaved
}

// keepParts takes in parts, each in the place of an earlier form of it. It drops those that are saved or too old.
func (t *Table) keepParts(news ...*part) {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := slices.Clone(t.unsaved)
	for _, p := range slices.DeleteFunc(news, func(p *part) bool { return p == nil }) {
		all = append(slices.DeleteFunc(all, func(old *part) bool { return old.Replica == p.Replica && old.Number == p.Number }), p)
	}
	slices.SortStableFunc(all, func(a, b *part) int { return cmp.Compare(a.Number, b.Number) })
	t.unsaved = slices.DeleteFunc(all, func(p *part) bool { return t.isSaved(p) || t.clock.Since(p.End) > partRetention })
}

func (s *parts) isSaved(p *part) bool { return p.Number <= s.stored.Parts[p.Replica].Number }

// setStored takes in the stored history. No question sees it beside a part that it has.
func (t *Table) setStored(h history.History) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stored = h
	t.unsaved = slices.DeleteFunc(slices.Clone(t.unsaved), t.isSaved)
}

// addParts adds to a stored history what it lacks, and reports whether any of that is this replica's own.
func (t *Table) addParts(h *history.History) (addedOwn bool) {
	last := map[string]history.PartID{}
	maps.Copy(last, h.Parts)
	for _, p := range t.unsavedParts() {
		// A peer that has stopped sending its open part has crashed. To skip a part of a peer's would keep it from saving that.
		isOver := p.Sealed || t.clock.Since(p.End) > history.Step
		if isOwn, had := p.Replica == t.replica, last[p.Replica].Number; isOver && (p.Number == had+1 || isOwn && p.Number > had) {
			h.Add(&p.History)
			last[p.Replica], addedOwn = p.PartID, addedOwn || isOwn
		}
	}
	maps.DeleteFunc(last, func(_ string, id history.PartID) bool { return t.clock.Since(id.End) > 2*partRetention })
	h.Parts = last
	return addedOwn
}

// histories returns the stored history, and then all that is not saved yet.
func (t *Table) histories() []history.History {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := []history.History{t.stored, t.recorder.History()}
	for _, p := range t.unsaved {
		all = append(all, p.History)
	}
	return all
}

// LastHour returns the flows of all replicas, in the spans that hold the last hour, and when those were watched.
func (t *Table) LastHour() (flows []history.Flow, watched history.Intervals) {
	for _, h := range t.histories() {
		h = h.LastHour(t.clock.Now())
		flows, watched = append(flows, h.Flows()...), watched.With(h.Watched...)
	}
	return flows, watched
}

// demands returns those since the last seal, of the budgets whose cursors have a prefix. Given a time,
// it leaves out those that may still turn out to be a flood then. The caller holds the mutex.
func (t *Table) demands(prefix string, settledBy time.Time) (demands []history.Demand) {
	t.byCursor.AscendGreaterOrEqual(&row{cursor: prefix}, func(r *row) bool {
		isWithin := strings.HasPrefix(r.cursor, prefix)
		if isWithin {
			demands = r.meter.AppendDemands(demands, history.Demand{Group: r.group, Override: r.override, Budget: r.budget.Shortened()}, settledBy)
		}
		return isWithin
	})
	return demands
}
