package stats

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/internal/live"
	"sluice.dev/sluice/internal/policy"
)

const (
	// A period is counted in this many slots, so a rate can be low by one part in so many.
	slots = 20
	days  = 7
	// After this long without a write, a budget's writers and throttling are forgotten, but not its peaks.
	idleSpell = time.Hour

	maxWriters = 4
)

// A history is what has passed through one budget.
type history struct {
	slot   int64 // the number of the latest slot, since the Unix epoch
	recent [slots]int32
	rate   int32 // the sum of recent

	day   int64           // the number of the latest day
	peaks [days + 1]int32 // with today, which is not over

	last    time.Time
	over    int
	held    time.Duration
	writers []writer
}

type writer struct {
	user   string
	amount int
	held   time.Duration
	// weight also has what was counted for the writers whose place this one took.
	weight int
}

func (h *history) add(s *sample, period time.Duration) {
	if s.At.Sub(h.last) > idleSpell {
		h.over, h.held, h.writers = 0, 0, nil
	}
	if s.At.After(h.last) {
		h.last = s.At
	}
	h.advance(s.At, period)
	h.recent[h.slot%slots] += int32(s.Amount)
	h.rate += int32(s.Amount)
	today := &h.peaks[h.day%int64(len(h.peaks))]
	*today = max(*today, h.rate)

	h.over, h.held = h.over+s.Over, h.held+s.Held
	if s.Budget.Value(policy.PartUser) == "" {
		h.addWriter(s)
	}
}

// advance drops what has aged out by a time. A sample that comes late counts in the latest slot.
func (h *history) advance(now time.Time, period time.Duration) {
	slot := now.UnixNano() / int64(period/slots)
	for h.slot = max(h.slot, slot-slots); h.slot < slot; {
		h.slot++
		h.rate, h.recent[h.slot%slots] = h.rate-h.recent[h.slot%slots], 0
	}
	day, n := now.Unix()/(24*60*60), int64(len(h.peaks))
	for h.day = max(h.day, day-n); h.day < day; {
		h.day++
		h.peaks[h.day%n] = 0
	}
}

// addWriter lets a new writer take the place of the lightest, with its weight. So one
// who writes much gets in and stays, however many others come and go.
func (h *history) addWriter(s *sample) {
	i := slices.IndexFunc(h.writers, func(w writer) bool { return w.user == s.User })
	if i < 0 && len(h.writers) < maxWriters {
		i, h.writers = len(h.writers), append(h.writers, writer{user: s.User})
	} else if i < 0 {
		i = 0
		for j := range h.writers {
			if h.writers[j].weight < h.writers[i].weight {
				i = j
			}
		}
		h.writers[i] = writer{user: s.User, weight: h.writers[i].weight}
	}
	w := &h.writers[i]
	w.amount, w.held, w.weight = w.amount+s.Amount, w.held+s.Held, w.weight+s.Amount+s.Over
}

func (h *history) peak() int { return int(slices.Max(h.peaks[:])) }

// figures returns those of a budget as of a time.
func (h *history) figures(now time.Time, period time.Duration) (b live.Budget) {
	h.advance(now, period)
	if b.Rate, b.Peak = int(h.rate), h.peak(); now.Sub(h.last) > idleSpell {
		return b
	}
	b.Over, b.HeldSeconds = h.over, h.held.Seconds()
	for _, w := range h.writers {
		b.Writers = append(b.Writers, live.Writer{User: w.user, Amount: w.amount, HeldSeconds: w.held.Seconds()})
	}
	slices.SortFunc(b.Writers, func(a, b live.Writer) int {
		return cmp.Or(cmp.Compare(b.Amount, a.Amount), cmp.Compare(a.User, b.User))
	})
	return b
}
