package recommend

import (
	"fmt"
	"math"
	"time"

	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/history"
)

// These are bounds of the CRDs.
const (
	maxLimit      = 1_000_000
	maxLimitInMiB = 976
	maxOverrides  = 32
	maxRefill     = 30 * 24 * time.Hour
)

// A size is a limit and what it admits at once, in the policy's unit. A larger one refuses nothing that a smaller one admits.
type size struct{ limit, burst int32 }

func sizeOf(limit int32, burst *int32) size { return size{limit, ptr.Deref(burst, limit)} }

func (s size) atLeast(other size) size {
	return size{max(s.limit, other.limit), max(s.burst, other.burst)}
}

func (s size) covers(other size) bool { return s.atLeast(other) == s }

// fit returns the size that a demand needs in place of the present one. A burst gets a larger
// burst at the same rate, and only a steady demand gets a higher rate.
//
// Any span of n periods holds at most n+1 peaks. So a limit and a burst of one peak always suffice.
func (a *advice) fit(d *history.Demand, now size) size {
	peak, hasBurst := a.withHeadroom(d.Peak), a.spec.Algorithm == v1alpha1.TokenBucket
	byPeak := size{a.roundUp(peak), a.roundUp(peak)}
	backlog := d.Backlog
	if a.InUnits(d.Limit) > int(now.limit) { // the backlog is that of a higher rate
		if backlog = max(backlog, d.Peak); a.InUnits(d.Peak) > int(now.limit) {
			return now.atLeast(byPeak)
		}
	}
	switch {
	case a.whyNotLower == "" && byPeak.limit < now.limit:
		return byPeak
	case !hasBurst && peak <= int(now.limit), hasBurst && a.withHeadroom(backlog) <= int(now.burst):
		return now
	case !hasBurst || d.Pattern == history.Steady:
		return now.atLeast(byPeak)
	}
	burst, refills := a.roundUp(a.withHeadroom(backlog)), int32(maxRefill/a.Period())
	return size{max(now.limit, (burst+refills-1)/refills), burst}
}

// withHeadroom turns an amount of the limiter's into the policy's unit.
func (a *advice) withHeadroom(amount int) int {
	const noise = 1e-6 // so that 1.1 times 100 is 110
	return a.InUnits(int(math.Ceil(float64(amount)*a.headroom - noise)))
}

// roundUp rounds to two digits, within what the CRD allows.
func (a *advice) roundUp(amount int) int32 {
	step := 1
	for amount > 100*step {
		step *= 10
	}
	return int32(max(1, min(a.highest(), (amount+step-1)/step*step)))
}

func (a *advice) highest() int {
	if a.spec.Unit == v1alpha1.UnitMiB {
		return maxLimitInMiB
	}
	return maxLimit
}

// burstFor returns the field that gives a size, in place of one that may be set. It keeps a burst
// that is larger, unless the limit would take too long to refill that.
func (a *advice) burstFor(s size, field *int32) *int32 {
	switch {
	case field != nil:
		return new(max(s.burst, int32(min(int64(*field), int64(s.limit)*int64(maxRefill/a.Period())))))
	case s.burst > s.limit:
		return &s.burst
	}
	return nil
}

func (a *advice) inUnit(amount int32) string {
	if a.InBytes() {
		return fmt.Sprint(amount, " ", a.spec.Unit)
	}
	return fmt.Sprint(amount)
}
