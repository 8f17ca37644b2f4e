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

// A use is what has passed through one budget.
type use struct {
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

func (u *use) add(s *sample, period time.Duration) {
	if s.At.Sub(u.last) > idleSpell {
		u.over, u.held, u.writers = 0, 0, nil
	}
	if s.At.After(u.last) {
		u.last = s.At
	}
	u.advance(s.At, period)
	u.recent[u.slot%slots] += int32(s.Amount)
	u.rate += int32(s.Amount)
	today := &u.peaks[u.day%int64(len(u.peaks))]
	*today = max(*today, u.rate)

	u.over, u.held = u.over+s.Over, u.held+s.Held
	if s.Budget.Value(policy.PartUser) == "" {
		u.addWriter(s)
	}
}

// advance drops what has aged out by a time. A sample that comes late counts in the latest slot.
func (u *use) advance(now time.Time, period time.Duration) {
	slot := now.UnixNano() / int64(period/slots)
	for u.slot = max(u.slot, slot-slots); u.slot < slot; {
		u.slot++
		u.rate, u.recent[u.slot%slots] = u.rate-u.recent[u.slot%slots], 0
	}
	day, n := now.Unix()/(24*60*60), int64(len(u.peaks))
	for u.day = max(u.day, day-n); u.day < day; {
		u.day++
		u.peaks[u.day%n] = 0
	}
}

// addWriter lets a new writer take the place of the lightest, with its weight. So one
// who writes much gets in and stays, however many others come and go.
func (u *use) addWriter(s *sample) {
	i := slices.IndexFunc(u.writers, func(w writer) bool { return w.user == s.User })
	if i < 0 && len(u.writers) < maxWriters {
		i, u.writers = len(u.writers), append(u.writers, writer{user: s.User})
	} else if i < 0 {
		i = 0
		for j := range u.writers {
			if u.writers[j].weight < u.writers[i].weight {
				i = j
			}
		}
		u.writers[i] = writer{user: s.User, weight: u.writers[i].weight}
	}
	w := &u.writers[i]
	w.amount, w.held, w.weight = w.amount+s.Amount, w.held+s.Held, w.weight+s.Amount+s.Over
}

func (u *use) peak() int { return int(slices.Max(u.peaks[:])) }

// figures returns those of a budget as of a time.
func (u *use) figures(now time.Time, period time.Duration) (b live.Budget) {
	u.advance(now, period)
	if b.Rate, b.Peak = int(u.rate), u.peak(); now.Sub(u.last) > idleSpell {
		return b
	}
	b.Over, b.HeldSeconds = u.over, u.held.Seconds()
	for _, w := range u.writers {
		b.Writers = append(b.Writers, live.Writer{User: w.user, Amount: w.amount, HeldSeconds: w.held.Seconds()})
	}
	slices.SortFunc(b.Writers, func(a, b live.Writer) int {
		return cmp.Or(cmp.Compare(b.Amount, a.Amount), cmp.Compare(a.User, b.User))
	})
	return b
}
