package storageguard

import (
	"math"
	"time"
)

// NeedsReading reports whether half of the step is spent.
func (r *Rule) NeedsReading() bool {
	return r.Enforce && r.file.size() > 0 && !r.quotaIsWrong() && r.file.unverified() > 0 &&
		r.file.unverified() >= r.step(r.room(r.file.readAt), math.Inf(1))/2
}

// checkStep keeps a quarter of the room for quiet writes, so that a flood cannot make them wait.
func (r *Rule) checkStep(w *Write, p *parties) Verdict {
	room, spent := r.room(w.At), r.file.unverified()
	own := room / r.replicas()
	if !r.Enforce || r.isQuiet(w, p) && r.file.unverifiedQuiet()+w.worstCase() <= own/4 {
		return Verdict{}
	}
	// No reading would make room for a write that is larger than a whole step. It can only be a probe by itself.
	tooLarge := w.worstCase() > own*3/4
	switch {
	case tooLarge && !r.file.mayHaveFreePages(w.At):
		return r.refuse(Verdict{Cause: ShortOfRoom, Used: int64(r.file.size()), Limit: r.Quota}, p, storedBy)
	case spent > r.step(room, weightOf(w, p)) || !tooLarge && spent+w.worstCase() > own*3/4:
		return r.refuse(Verdict{Cause: AwaitingReading, Wait: commitDelay, Used: int64(r.file.size()), Limit: r.Quota}, p, storedBy)
	}
	return Verdict{}
}

// room returns how much may be written before the file is read again. A file that is near the
// ceiling or past it, but has stopped growing, gets a small probe, so that the guard can let go.
func (r *Rule) room(now time.Time) float64 {
	size, quota := r.file.size(), float64(r.Quota)
	if r.file.mayHaveFreePages(now) {
		return max(ceiling*quota-size, max(quota-size, quota/100)/4)
	}
	return max(ceiling*quota-size, 0)
}

// step returns how much of the room may be spent before a write of some weight has to wait
// for a reading. Near the limit the heaviest get a quarter, so a wrong estimate costs little.
func (r *Rule) step(room, weight float64) float64 {
	return min(room*3/4, max(room*3/4-4*weight, room/4, rationAt*float64(r.Quota)-r.file.size())) / r.replicas()
}
