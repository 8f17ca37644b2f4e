package history

import (
	"math"
	"time"

	"sluice.dev/sluice/internal/policy"
)

const (
	// Writes are steady once they have outrun the limit in steadyPeriods different periods,
	// and for steadyTime in all. A period counts as a minute at least.
	steadyPeriods, steadyTime = 3, 10 * time.Minute

	// A flood has at least so many requests, or KiB, in a second.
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

	// A run lasts from one time that the bucket is whole to the next.
	runStart             time.Time
	runHigh              float64
	runWrites, runAmount int
	// pressed counts the run's periods in which the backlog grew or a write was refused.
	pressed, lastPressed int64

	peak, deepest, limit int
	over                 bool
	pattern              Pattern
}

// Add takes the uses in the order of their times.
func (m *Meter) Add(p *policy.Policy, budget policy.Budget, limit int, u Use) {
	if u.At.After(m.last) {
		m.backlog, m.last = m.backlog-float64(limit)*float64(u.At.Sub(m.last))/float64(p.Period()), u.At
	}
	if m.backlog <= 0 {
		m.backlog, m.runStart, m.runHigh, m.runWrites, m.runAmount, m.pressed, m.lastPressed = 0, m.last, 0, 0, 0, 0, -1
	}
	m.backlog, m.runWrites, m.runAmount = m.backlog+float64(u.Amount), m.runWrites+u.Writes, m.runAmount+max(u.Amount, u.Writes)

	age, period := m.last.Sub(m.runStart), max(p.Period(), time.Minute)
	if number := int64(age / period); number != m.lastPressed && (m.backlog > m.runHigh || u.Over > 0 && p.Enforces()) {
		m.pressed, m.lastPressed = m.pressed+1, number
	}
	m.runHigh = max(m.runHigh, m.backlog)

	m.peak, m.deepest, m.limit = max(m.peak, u.InPeriod), max(m.deepest, int(math.Ceil(m.backlog))), max(m.limit, limit)
	m.over = m.over || u.Over > 0
	m.pattern = max(m.pattern, m.patternOfRun(p, budget, u.Over > 0))
}

func (m *Meter) patternOfRun(p *policy.Policy, budget policy.Budget, isOver bool) Pattern {
	age, fast := max(m.last.Sub(m.runStart), time.Minute), floodRequests
	if p.InBytes() {
		fast = floodKiB
	}
	isSteady := m.pressed >= steadyPeriods && time.Duration(m.pressed)*max(p.Period(), time.Minute) >= steadyTime
	switch {
	case isOver && budget.Value(policy.PartName) != "" && m.runWrites >= int(age/loopInterval),
		isOver && isSteady && budget.Value(policy.PartOwnerName) != "" && !p.InLosses():
		return Loop
	case isOver && isSteady && float64(m.runAmount) >= float64(fast)*age.Seconds():
		return Flood
	case isSteady:
		return Steady
	}
	return Burst
}

// Demand returns the most since the last Reset. It reports false if there has been no write.
func (m *Meter) Demand(group, override string, budget policy.Budget) (Demand, bool) {
	return Demand{
		Group: group, Override: override, Budget: budget, At: m.last.UTC().Truncate(time.Second),
		Peak: m.peak, Backlog: m.deepest, Limit: m.limit, Over: m.over, Pattern: m.pattern,
	}, m.peak > 0 || m.over
}

// Reset forgets the demand so far, but not what the bucket lacks.
func (m *Meter) Reset() { m.peak, m.deepest, m.limit, m.over, m.pattern = 0, 0, 0, false, Burst }
