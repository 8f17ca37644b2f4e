package stats

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	shareInterval = time.Second
	// A shared table takes in each sample this late, so that those of all replicas come in order.
	shareLag = 2500 * time.Millisecond
	// The history that is being recorded is sent in one of so many steps.
	openPartSteps = 3
	// An outbox adds up a user's writes to one budget within a grain of time.
	grain = 50 * time.Millisecond
	// maxSamples bounds what a replica sends at once. The second half of that room is
	// only for namespaces that have used less than quietSamples of it.
	maxSamples   = 4096
	quietSamples = 64
)

// An outbox holds this replica's samples until they are sent.
type outbox struct {
	samples     []sample
	index       map[outboxKey]int
	byNamespace map[string]int
}

type outboxKey struct {
	rowID
	user  string
	grain int64
}

func newOutbox() *outbox { return &outbox{index: map[outboxKey]int{}, byNamespace: map[string]int{}} }

// add reports false if the outbox is full.
func (o *outbox) add(s *sample) bool {
	key := outboxKey{rowID{s.Group, s.Key}, s.User, s.At.UnixNano() / int64(grain)}
	if i, ok := o.index[key]; ok {
		sum := &o.samples[i]
		sum.Writes, sum.Amount, sum.Over, sum.Held = sum.Writes+s.Writes, sum.Amount+s.Amount, sum.Over+s.Over, sum.Held+s.Held
		return true
	}
	if len(o.samples) >= maxSamples || len(o.samples) >= maxSamples/2 && o.byNamespace[s.Namespace] >= quietSamples {
		return false
	}
	o.byNamespace[s.Namespace]++
	o.index[key], o.samples = len(o.samples), append(o.samples, *s)
	return true
}

// A message is what one replica tells the others.
type message struct {
	Samples []sample `json:",omitempty"`
	Parts   []*part  `json:",omitempty"`
}

// A Sharer passes a table's samples and its unsaved history to the other replicas, and takes in theirs.
type Sharer struct {
	table    *Table
	exchange func(ctx context.Context, message string) ([]string, error)

	waiting  []sample
	steps    int
	sentPart int // the number of the last sealed part that was sent
	failedAt atomic.Pointer[time.Time]
}

// Share makes a table, which must be new, count what every replica sees.
func Share(table *Table, exchange func(context.Context, string) ([]string, error)) *Sharer {
	table.outbox = newOutbox()
	return &Sharer{table: table, exchange: exchange}
}

// FailedAt returns when the replicas last could not share, or nil.
func (s *Sharer) FailedAt() *time.Time { return s.failedAt.Load() }

// Start shares until ctx ends.
func (s *Sharer) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, s.step, shareInterval)
	return nil
}

func (s *Sharer) step(ctx context.Context) {
	t := s.table
	t.mu.Lock()
	own := t.outbox.samples
	t.outbox = newOutbox()
	t.mu.Unlock()

	var text []byte
	if news := (message{own, s.partsToSend()}); len(news.Samples)+len(news.Parts) > 0 {
		text, _ = json.Marshal(news) // a message always encodes
	}
	texts, err := s.exchange(ctx, string(text))
	if err != nil && len(own) > 0 {
		s.failedAt.Store(new(t.clock.Now()))
	}
	s.waiting = append(s.waiting, own...)
	for _, text := range texts {
		var theirs message
		if json.Unmarshal([]byte(text), &theirs) == nil { // another version of Sluice may send another form
			s.waiting = append(s.waiting, theirs.Samples...)
			t.keepParts(theirs.Parts...)
		}
	}
	s.takeIn()
}

// partsToSend returns a part once when it is sealed, and the open one every few steps.
func (s *Sharer) partsToSend() (parts []*part) {
	if sealed := s.table.lastSealed(); sealed != nil && sealed.Number > s.sentPart {
		parts, s.sentPart = append(parts, sealed), sealed.Number
	}
	if s.steps++; s.steps%openPartSteps == 0 {
		if open := s.table.openPart(); len(open.History.Spans) > 0 {
			open.History.Shrink(open.End, 0.5)
			parts = append(parts, open)
		}
	}
	return parts
}

func (s *Sharer) takeIn() {
	t := s.table
	now := t.clock.Now()
	slices.SortStableFunc(s.waiting, func(a, b sample) int { return a.At.Compare(b.At) })
	t.mu.Lock()
	defer t.mu.Unlock()
	s.waiting = slices.DeleteFunc(s.waiting, func(due sample) bool {
		if age := now.Sub(due.At); age < -time.Minute {
			due.At = now // that replica's clock is far ahead
		} else if age < shareLag {
			return false
		}
		if p := t.policyOf(due.Group); p != nil {
			t.rowOf(&due, p).count(&due, p)
		}
		return true
	})
}

// now returns the time up to which the table has taken in every sample.
func (t *Table) now() time.Time {
	if t.outbox == nil {
		return t.clock.Now()
	}
	return t.clock.Now().Add(-shareLag - shareInterval)
}

// lagAt returns by how much the table's own time is behind. It takes the mutex.
func (t *Table) lagAt(now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return now.Sub(t.now())
}
