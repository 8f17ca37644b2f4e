package history

import (
	"hash/maphash"
	"slices"
	"strconv"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/policy"
)

const (
	// openRows bounds the flows of the span that is being recorded.
	openRows = 4096
	// RecentRows bounds those of a span that is over.
	RecentRows = 512
)

// A Recorder makes a History. Whatever comes late counts in the latest span.
type Recorder struct {
	step    time.Duration
	history History // without the open span
	open    Span
	index   map[Key]int // into the open span's flows

	// created has a hash of each object that was created lately, and not deleted since.
	created map[uint64]struct{}
	seed    maphash.Seed
}

// NewRecorder returns a recorder whose spans have a length of whole seconds.
func NewRecorder(step time.Duration) *Recorder {
	return &Recorder{step: step, index: map[Key]int{}, created: map[uint64]struct{}{}, seed: maphash.MakeSeed()}
}

// Add counts a write, which stores some bytes and adds some if it has passed.
func (r *Recorder) Add(w *policy.Write, d *admission.Decision, stored, added int) {
	r.advance(w.At)
	key := Key{Writer: display.Shorten(w.User), Namespace: display.Shorten(w.TargetNamespace()), Resource: display.Shorten(w.Resource.Qualified())}
	if key.Writer == Others {
		key.Writer = strconv.Quote(Others)
	}
	counts := Counts{Writes: 1, Bytes: int64(stored), Added: int64(added)}
	if d.Refusal != nil {
		key.Policy, counts = d.Refusal.Policy.Key(), Counts{Refused: 1}
	} else if r.isRepeatedCreate(w) {
		counts = Counts{Writes: 1}
	}
	for i := range d.Charges {
		c := &d.Charges[i]
		if c.Throttled() && key.Policy == "" {
			key.Policy, counts.WouldRefuse = c.Policy.Key(), 1
		}
		if c.BeganLockout {
			r.history.addLockout(Lockout{w.At.UTC(), c.Policy.Key(), display.Shorten(c.Budget.Describe(c.Policy)), !c.Policy.Enforces()})
		}
	}

	i, ok := r.index[key]
	if !ok {
		if len(r.open.Flows) >= openRows {
			r.setFlows(Fold(r.open.Flows, openRows/2))
		}
		i, r.open.Flows = len(r.open.Flows), append(r.open.Flows, Flow{Key: key})
		r.index[key] = i
	}
	r.open.Flows[i].Counts = r.open.Flows[i].Plus(counts)
}

// isRepeatedCreate reports whether a write creates an object again. The API server finds
// that it exists only after admission, and some clients try for ever.
func (r *Recorder) isRepeatedCreate(w *policy.Write) (repeated bool) {
	if w.Operation == v1alpha1.OperationUpdate || w.Name == "" {
		return false
	}
	object := maphash.Comparable(r.seed, [...]string{w.Resource.Group, w.Resource.Name, w.Resource.Subresource, w.Namespace, w.Name})
	if w.Operation == v1alpha1.OperationDelete {
		delete(r.created, object)
		return false
	}
	if _, repeated = r.created[object]; len(r.created) >= openRows {
		clear(r.created)
	}
	r.created[object] = struct{}{}
	return repeated
}

// Watch notes a time in which every write was counted.
func (r *Recorder) Watch(from, to time.Time) {
	r.history.Watched = r.history.Watched.With(Interval{from.UTC(), to.UTC()})
}

// Read notes a reading of etcd.
func (r *Recorder) Read(at time.Time, reading *Storage) {
	r.advance(at)
	r.open.Storage = fuller(r.open.Storage, reading)
}

func (r *Recorder) advance(now time.Time) {
	if now.Before(r.open.End()) {
		return
	}
	r.open.Flows = Fold(r.open.Flows, RecentRows)
	r.history, r.open = r.History(), Span{Start: now.UTC().Truncate(r.step), Seconds: int(r.step / time.Second)}
	r.setFlows(nil)
	clear(r.created)
}

func (r *Recorder) setFlows(flows []Flow) {
	clear(r.index)
	r.open.Flows = flows
	for i, f := range flows {
		r.index[f.Key] = i
	}
}

// History returns all that has been recorded.
func (r *Recorder) History() History {
	h, open := r.history, r.open
	if len(open.Flows) > 0 || open.Storage != nil {
		open.Flows = slices.Clone(open.Flows)
		h.Spans = slices.Concat(h.Spans, []Span{open})
	}
	return h
}
