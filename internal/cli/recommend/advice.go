package recommend

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// These are bounds of the CRDs.
const (
	maxLimit      = 1_000_000
	maxLimitInMiB = 976
	maxOverrides  = 32
	maxRefill     = 30 * 24 * time.Hour
)

// largestObject is about the most, in KiB, that etcd stores in one object.
const largestObject = 1536

// advice is a policy with new limits, and the reasons for them.
type advice struct {
	*observedPolicy
	spec              *v1alpha1.PolicySpec
	reasons, warnings []string

	headroom float64
	// whyNotLower is empty if limits may go down.
	whyNotLower string
}

func advise(p *observedPolicy, headroom float64, raiseOnly bool) *advice {
	a := &advice{observedPolicy: p, spec: p.Spec.DeepCopy(), headroom: headroom}
	if why := whyLeftAlone(p); why != "" {
		a.reasons = []string{"It is unchanged, because " + why + "."}
		if p.Err != nil {
			a.warnings = []string{"it is left out, because it is invalid: " + p.Err.Error()}
		}
		return a
	}
	switch {
	case raiseOnly:
		a.whyNotLower = "of --raise-only"
	case p.Lockout > 0:
		a.whyNotLower = "one write over it would cause a lockout"
	case p.incomplete:
		a.whyNotLower = "the logs lack some of what the policy goes by"
	}

	slices.SortStableFunc(p.peaks, func(x, y peak) int { return cmp.Compare(y.amount, x.amount) })
	byOverride := map[string][]peak{}
	for _, k := range p.peaks {
		if k.amount > 0 {
			byOverride[k.override] = append(byOverride[k.override], k)
		}
		if strings.HasPrefix(k.override, policy.GrantPrefix) {
			a.reasons = append(a.reasons, fmt.Sprintf("The peak of %s by %s%s is left out, because a grant is for an exception.", p.Amount(k.amount), k.budget, policy.DescribeOverride(k.override)))
		}
	}
	if len(byOverride) > 0 && a.whyNotLower != "" && a.fitsAlready(byOverride) {
		a.reasons = append(a.reasons, "It is unchanged, because no write has been over it, and it has room for every peak with the headroom.")
		return a
	}
	var heavy []writer
	if peaks := byOverride[""]; len(peaks) == 0 {
		a.reasons = append(a.reasons, "Its limit is unchanged, because no write was counted against it.")
		if !raiseOnly {
			a.warnings = append(a.warnings, "its limit is unchanged, because no write was counted against it.")
		}
	} else {
		a.warnOfFloods(peaks)
		var usual peak
		heavy, usual = a.splitHeavy(peaks)
		a.set("The limit", &a.spec.Limit, &a.spec.Burst, usual)
	}
	for i := range a.spec.Overrides {
		if o := &a.spec.Overrides[i]; o.Limit > 0 && len(byOverride[o.Name]) > 0 {
			a.warnOfFloods(byOverride[o.Name])
			a.set("The limit of the override "+o.Name, &o.Limit, &o.Burst, byOverride[o.Name][0])
		}
	}
	a.addOverrides(heavy)
	if a.InBytes() && (a.spec.Limit > p.Spec.Limit || len(heavy) > 0) {
		a.warnings = append(a.warnings, "the new limits let a writer store more. Check that the burst and ten minutes of the limit fit well within etcd.")
	}
	if a.spec.Algorithm == v1alpha1.LeakyBucket {
		a.warnings = append(a.warnings, "a LeakyBucket spaces writes evenly, so it may refuse a burst that is within this limit. Check it with sluice simulate.")
	}
	return a
}

// fitsAlready reports whether the policy needs no change: every burst has room for its peak
// with the headroom, and no write has been over the limit. The second check is needed
// because a peak that fits the burst can still be more than the rate sustains.
func (a *advice) fitsAlready(byOverride map[string][]peak) bool {
	fits := func(override string, limit int32, burst *int32) bool {
		peaks := byOverride[override]
		return len(peaks) == 0 || a.InUnits(a.withHeadroom(peaks[0])) <= int(ptr.Deref(burst, limit))
	}
	return !a.wasOver && fits("", a.spec.Limit, a.spec.Burst) &&
		!slices.ContainsFunc(a.spec.Overrides, func(o v1alpha1.Override) bool { return !fits(o.Name, o.Limit, o.Burst) })
}

func whyLeftAlone(p *observedPolicy) string {
	switch {
	case p.Err != nil:
		return "it is invalid"
	case p.Spec.Limit == 0:
		return "it is a ban"
	case p.StorageAbove > 0:
		return "a brake for a filling etcd is meant to be below ordinary use"
	}
	return ""
}

// set sets a limit from a peak. A peak does not show how its writes were spread,
// and they may have come all at once. So a burst always has room for the peak.
func (a *advice) set(what string, limit *int32, burst **int32, k peak) {
	before, needed := *limit, a.limitFor(k)
	wanted := needed
	seen := fmt.Sprintf("%s peaked at %s in one %s.", k.budget, a.Amount(k.amount), a.spec.Period)
	if wanted < before && a.whyNotLower != "" {
		a.reasons = append(a.reasons, fmt.Sprintf("%s stays at %s because %s, although %s", what, a.inUnit(before), a.whyNotLower, seen))
		wanted = before
	} else {
		a.reasons = append(a.reasons, fmt.Sprintf("%s is %s, and was %s: %s", what, a.inUnit(wanted), a.inUnit(before), seen))
	}
	if *limit = wanted; *burst != nil {
		if next := max(needed, a.allowedBurst(wanted, **burst)); next != **burst {
			a.reasons = append(a.reasons, fmt.Sprintf("Its burst is %s, and was %s.", a.inUnit(next), a.inUnit(**burst)))
			*burst = &next
		}
	}
	if capacity := max(wanted, *cmp.Or(*burst, limit)); wanted < before && a.InBytes() && int(capacity) < a.InUnits(largestObject) {
		a.warnings = append(a.warnings, fmt.Sprintf("an object larger than %s could never be written under the new limit.", a.inUnit(capacity)))
	}
}

// allowedBurst shrinks a burst that a limit would take too long to refill.
func (a *advice) allowedBurst(limit, burst int32) int32 {
	return int32(min(int64(burst), int64(limit)*int64(maxRefill/a.Period())))
}

func (a *advice) withHeadroom(k peak) int {
	const noise = 1e-6 // so that 1.1 times 100 is 110
	return int(math.Ceil(float64(k.amount)*a.headroom - noise))
}

// limitFor returns the peak times the headroom, in the policy's unit and rounded up to two digits.
func (a *advice) limitFor(k peak) int32 {
	limit, step := a.InUnits(a.withHeadroom(k)), 1
	for limit > 100*step {
		step *= 10
	}
	most := maxLimit
	if a.spec.Unit == v1alpha1.UnitMiB {
		most = maxLimitInMiB
	}
	if limit > most {
		a.warnings = append(a.warnings, fmt.Sprintf("%s needs more than the highest limit, which is %s. Shorten the period.", k.budget, a.inUnit(int32(most))))
	}
	return int32(min(most, (limit+step-1)/step*step))
}

func (a *advice) inUnit(limit int32) string {
	if a.InBytes() {
		return fmt.Sprint(limit, " ", a.spec.Unit)
	}
	return fmt.Sprint(limit)
}

// warnOfFloods warns of each peak that is either very fast, or far above those of the other
// budgets. The peaks must be sorted with the highest first.
func (a *advice) warnOfFloods(peaks []peak) {
	// Ten requests a second, or a MiB a second, for a minute or more.
	perSecond, noticeable := 10, 100
	if a.InBytes() {
		perSecond, noticeable = 1024, 10*1024
	}
	const timesMedian = 50
	fast, median := perSecond*int(max(a.Period(), time.Minute)/time.Second), peaks[len(peaks)/2].amount
	for _, k := range peaks[:min(len(peaks), maxHeavy)] {
		if k.amount >= fast || k.amount >= noticeable && k.amount >= timesMedian*median {
			a.warnings = append(a.warnings, fmt.Sprintf("the peak of %s in one %s by %s looks like a flood, and the new limits allow it. "+
				"If it was one, remove its override or lower the limit before you apply them.", a.Amount(k.amount), a.spec.Period, k.budget))
		}
	}
}
