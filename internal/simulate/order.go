package simulate

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/auditlog"
	"sluice.dev/sluice/internal/plain"
	"sluice.dev/sluice/internal/policy"
)

const (
	// A log is in order of completion, and a collector may shuffle it further.
	// So each write waits until every log has moved this far past it.
	maxDisorder = 15 * time.Minute

	// maxWaiting bounds the memory that this takes.
	maxWaiting = 250_000
)

type log struct {
	name   string
	reader io.Reader
}

// An arrival is a write that a policy matches.
type arrival struct {
	at      time.Time
	auditID string
	write   *policy.Write
}

// A cursor is how far one log has been read.
type cursor struct {
	next   func() (arrival, bool)
	newest time.Time
	err    error
}

// run replays the logs as one, in order of arrival. It always reads from the
// log that is furthest behind, so they may overlap or come in any order.
func (r *replay) run(logs []log) error {
	cursors := make([]*cursor, len(logs))
	for i, l := range logs {
		c := &cursor{}
		next, stop := iter.Pull(func(yield func(arrival) bool) { c.err = r.read(l, c, yield) })
		defer stop()
		c.next, cursors[i] = next, c
	}

	var waiting arrivals
	for len(cursors) > 0 {
		behind := slices.MinFunc(cursors, func(a, b *cursor) int { return a.newest.Compare(b.newest) })
		for len(waiting) > maxWaiting || len(waiting) > 0 && behind.newest.Sub(waiting[0].at) > maxDisorder {
			if err := r.decide(heap.Pop(&waiting).(*arrival)); err != nil {
				return err
			}
		}
		if a, ok := behind.next(); ok {
			heap.Push(&waiting, &a)
		} else if behind.err != nil {
			return behind.err
		} else {
			cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return c == behind })
		}
	}
	for len(waiting) > 0 {
		if err := r.decide(heap.Pop(&waiting).(*arrival)); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) read(l log, c *cursor, yield func(arrival) bool) error {
	err := auditlog.Read(l.reader, func(e *auditlog.Event) error {
		w := r.sift(e)
		if w == nil {
			return nil
		}
		if late := c.newest.Sub(e.Received); late > maxDisorder {
			return fmt.Errorf("this write is %s older than one before it, and a log may be %s out of order at most; "+
				"name each log as a file of its own, or sort it with: jq -sc 'sort_by(.requestReceivedTimestamp)[]'",
				plain.Duration(late.Round(time.Second)), plain.Duration(maxDisorder))
		} else if late < 0 {
			c.newest = e.Received
		}
		if !yield(arrival{e.Received, e.AuditID, w}) {
			return errors.New("stopped")
		}
		return nil
	})
	if _, cutOff := errors.AsType[*auditlog.CutOffError](err); cutOff {
		r.warnings = append(r.warnings, fmt.Sprintf("%s: %s, and is left out", l.name, err))
	} else if err != nil {
		return fmt.Errorf("%s: %w", l.name, err)
	}
	return nil
}

// arrivals is a heap, earliest first. Copies of one event are neighbours.
type arrivals []*arrival

func (h arrivals) Len() int      { return len(h) }
func (h arrivals) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h arrivals) Less(i, j int) bool {
	return cmp.Or(h[i].at.Compare(h[j].at), strings.Compare(h[i].auditID, h[j].auditID)) < 0
}

func (h *arrivals) Push(a any) { *h = append(*h, a.(*arrival)) }

func (h *arrivals) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}
