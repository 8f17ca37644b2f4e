package replay

import (
	"time"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
)

// A cluster that runs is never silent for this long, so a log that is has a piece missing.
const longestSilence = 10 * time.Minute

// A timeline makes a history of all the writes in the logs.
type timeline struct {
	first, last time.Time
	recorder    *history.Recorder
	logged      history.Interval // since the last silence
}

// expect is told the time of each write before the first is added.
func (t *timeline) expect(at time.Time) {
	if t.first.IsZero() || at.Before(t.first) {
		t.first = at
	}
	if at.After(t.last) {
		t.last = at
	}
}

// add takes the writes in order. It counts each as made, because it was.
func (t *timeline) add(w *policy.Write, d *admission.Decision, size int) {
	if t.recorder == nil {
		t.recorder, t.logged = history.NewRecorder(history.ColumnFor(t.last.Sub(t.first))), history.Interval{From: w.At, To: w.At}
	}
	if w.At.Sub(t.logged.To) > longestSilence {
		t.recorder.Watch(t.logged.From, t.logged.To.Add(time.Microsecond))
		t.logged.From = w.At
	}
	t.logged.To = w.At
	t.recorder.Add(w, &admission.Decision{Charges: d.Charges}, size, 0)
}

func (t *timeline) history() history.History {
	if t == nil || t.recorder == nil {
		return history.History{}
	}
	t.recorder.Watch(t.logged.From, t.logged.To.Add(time.Microsecond))
	return t.recorder.History()
}
