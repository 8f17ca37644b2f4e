package history

import (
	"math"
	"time"

	"sluice.dev/sluice/internal/policy"
)

const (
	// Writes are steady once they have outrun the limit in so many different minutes, over two periods or more.
	steadyMinutes = 10
	// A flood has outrun it in floodMinutes, with at least so many requests, or KiB, in a second.
	floodMinutes            = 5
	floodRequests, floodKiB = 10, 1024
	// A loop rewrites its object at least so often, for a minute or more.
	loopInterval = 2 * time.Second
)

// A Use is one or more writes to a budget, at one time.
type Use struct {
	At     time.Time
	Writes int
	// Amount is what those that passed have cost. Over is how many were over the limit, in any mode.
	Amount, Over int
	// InPeriod is what has passed in the period that ends with these.
	InPeriod int
}

// A Meter follows one budget, to find its Demand. It fills a token bucket that has the limit's
// rate and no bottom. The deepest that this gets is exactly the burst that the writes needed.
type Meter struct {
	last    time.Time
	backlog float64
	run     run
	// These are the most of the runs that are over, so a flood does not hide ordinary work.
	ordinary, runaway extent
}

// A run lasts from one time that the bucket is whole to the next.
type run struct {
	extent
	start          time.Time
	writes, amount int
	// pressed counts the minutes in which the backlog grew or a write was refused.
	pressed, lastPressed int32
	// isReported is set from a Reset to the next write.
	isReported bool
}

// An extent is the figures of a Demand.
type extent struct {
	peak, backlog, limit int
	over                 bool
	pattern              Pattern
}

func (e extent) atLeast(other extent) extent {
	return extent{max(e.peak, other.peak), max(e.backlog, other.backlog), max(e.limit, other.limit), e.over || other.over, max(e.pattern, other.pattern)}
}

// Add takes the uses in the order of their times.
func (m *Meter) Add(p *policy.Policy, budget policy.Budget, limit int, u Use) {
	if u.At.After(m.last) {
		m.backlog, m.last = m.backlog-float64(limit)*float64(u.At.Sub(m.last))/float64(p.Period()), u.At
	}
	if m.backlog <= 0 {
		m.ordinary, m.runaway = m.withRun()
		m.backlog, m.run = 0, run{start: m.last, lastPressed: -1}
	}
	r := &m.run
	r.isReported = false
	m.backlog, r.writes, r.amount = m.backlog+float64(u.Amount), r.writes+u.Writes, r.amount+max(u.Amount, u.Writes)

	backlog, age := int(math.Ceil(m.backlog)), m.last.Sub(r.start)
	if minute := int32(age / time.Minute); minute != r.lastPressed && (backlog > r.backlog || u.Over > 0 && p.Enforces()) {
		r.pressed, r.lastPressed = r.pressed+1, minute
	}
	r.extent = r.atLeast(extent{u.InPeriod, backlog, limit, u.Over > 0, r.patternAt(max(age, time.Minute), p, budget)})
}

func (r *run) patternAt(age time.Duration, p *policy.Policy, budget policy.Budget) Pattern {
	fast := floodRequests
	if p.InBytes() {
		fast = floodKiB
	}
	isSteady := r.pressed >= steadyMinutes && age >= 2*p.Period()
	switch {
	case r.writes >= int(age/loopInterval) && budget.Value(policy.PartName) != "",
		isSteady && budget.Value(policy.PartOwnerName) != "" && !p.InLosses():
		return Loop
	case r.pressed >= floodMinutes && float64(r.amount) >= float64(fast)*age.Seconds():
		return Flood
	case isSteady:
		return Steady
	}
	return Burst
}

func (m *Meter) withRun() (ordinary, runaway extent) {
	switch {
	case m.run.isReported:
		return m.ordinary, m.runaway
	case m.run.pattern.IsRunaway():
		return m.ordinary, m.runaway.atLeast(m.run.extent)
	}
	return m.ordinary.atLeast(m.run.extent), m.runaway
}

// isUnsettled reports whether writes are still going on that may yet turn out to be a flood.
func (m *Meter) isUnsettled(now time.Time) bool {
	const pause = 10 * time.Second
	return !now.IsZero() && now.Sub(m.last) < pause && now.Sub(m.run.start) < floodMinutes*time.Minute
}

// AppendDemands appends those since the last Reset: one for ordinary writes, and one for loops and
// floods. If it is given the time, it leaves the writes that are unsettled then to a later call.
func (m *Meter) AppendDemands(demands []Demand, of Demand, now time.Time) []Demand {
	ordinary, runaway := m.withRun()
	if m.isUnsettled(now) {
		ordinary = m.ordinary
	}
	for _, e := range [...]extent{ordinary, runaway} {
		if e.peak > 0 || e.over {
			of.At, of.Peak, of.Backlog, of.Limit, of.Over, of.Pattern = m.last.UTC().Truncate(time.Second), e.peak, e.backlog, e.limit, e.over, e.pattern
			demands = append(demands, of)
		}
	}
	return demands
}

// Reset forgets what AppendDemands gives for a time.
func (m *Meter) Reset(now time.Time) {
	m.ordinary, m.runaway, m.run.isReported = extent{}, extent{}, m.run.isReported || !m.isUnsettled(now)
}
