package recommend

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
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
	a := &advice{observedPolicy: p, spec: p.Spec.DeepCopy(), headroom: headroom, whyNotLower: whyNotLower(p, raiseOnly)}
	if p.Err != nil {
		a.warnings = []string{"it is left out, because it is invalid: " + p.Err.Error()}
		return a
	}
	slices.SortStableFunc(p.demands, func(x, y history.Demand) int { return cmp.Compare(y.Peak, x.Peak) })
	if a.nameThoseOver(); p.Spec.Limit == 0 {
		a.reasons = append(a.reasons, "It is unchanged, because it is a ban.")
		return a
	} else if p.StorageAbove > 0 {
		a.reasons = append(a.reasons, "It is unchanged, because a brake for a filling etcd is meant to be below ordinary use.")
		return a
	}

	byOverride := a.ordinaryDemands()
	for i := range a.spec.Overrides {
		if o := &a.spec.Overrides[i]; o.Limit > 0 && len(byOverride[o.Name]) > 0 {
			a.set(" of the override "+o.Name, &o.Limit, &o.Burst, a.needOf(byOverride[o.Name], sizeOf(o.Limit, o.Burst)))
		}
	}
	own, usual := a.splitWriters(byOverride[""])
	if len(usual) > 0 {
		a.set("", &a.spec.Limit, &a.spec.Burst, a.needOf(usual, sizeOf(a.spec.Limit, a.spec.Burst)))
	}
	a.addOverrides(own)
	a.conclude()
	return a
}

func whyNotLower(p *observedPolicy, raiseOnly bool) string {
	switch {
	case raiseOnly:
		return "of --raise-only"
	case p.Lockout > 0:
		return "one write over it would cause a lockout"
	case p.incomplete:
		return "some of its writes are not known"
	case p.span < minObservation:
		return "too little was seen"
	}
	return ""
}

func (a *advice) describe(d *history.Demand) string {
	if d.Folded > 0 {
		return fmt.Sprintf("one of at least %d budgets whose names there was no room for", d.Folded)
	}
	return d.Budget.Describe(a.Policy)
}

func (a *advice) peakOf(d *history.Demand) string {
	return "peaked at " + a.Amount(d.Peak) + " in one " + a.spec.Period
}

// nameThoseOver names each user once, because one can have any number of budgets.
func (a *advice) nameThoseOver() {
	named := map[string]bool{}
	for i := range a.demands {
		d := &a.demands[i]
		if who := cmp.Or(d.Budget.Value(policy.PartUser), d.ID()); d.Over && !named[who] {
			a.reasons, named[who] = append(a.reasons, "Went over the limit: "+a.describe(d)+policy.DescribeOverride(d.Override)+"."), true
		}
	}
}

// ordinaryDemands returns by override those that the limits should have room for, and says why it leaves out the rest.
func (a *advice) ordinaryDemands() map[string][]*history.Demand {
	byOverride := map[string][]*history.Demand{}
	for i := range a.demands {
		d := &a.demands[i]
		peak := a.describe(d) + " " + a.peakOf(d)
		limit := a.LimitUnder(d.Override)
		present := size{int32(a.InUnits(limit.Requests)), int32(a.InUnits(policy.Capacity(limit)))}
		user, needsMore := d.Budget.Value(policy.PartUser), !present.covers(a.fit(d, present))
		mayBeStopped := a.stopped.Has(user) || d.Folded > 0 && len(a.stopped) > 0
		switch {
		case strings.HasPrefix(d.Override, policy.GrantPrefix):
			a.reasons = append(a.reasons, peak+policy.DescribeOverride(d.Override)+". That is left out, because a grant is for an exception.")
		case a.isRunaway(d, a.headroom) && d.Pattern == history.Loop:
			a.warnings = append(a.warnings, peak+". That is a loop, so the limits make no room for it. Mend the client.")
		case a.isRunaway(d, a.headroom):
			a.warnings = append(a.warnings, peak+", and kept on. That is a flood, so the limits make no room for it. Mend the client, or use sluice grant if it is planned work.")
		case a.isStoppedDeletion(d), a.InLosses() && mayBeStopped && needsMore:
			a.warnings = append(a.warnings, peak+". That may be part of a mass deletion that Sluice has stopped, so the limits make no room for it. "+
				"Use sluice grant for planned work, or add an override for routine deletes.")
		case a.runaways.Has(user) && needsMore:
			a.warnings = append(a.warnings, a.describe(d)+" needs more, but it loops or floods under another policy, so the limits make no room for it.")
		default:
			byOverride[d.Override] = append(byOverride[d.Override], d)
		}
	}
	return byOverride
}

// A need is the size that some demands need, with the one that needs the highest limit and the one that needs the largest burst.
type need struct {
	size
	forLimit, forBurst *history.Demand
}

// needOf takes at least one demand.
func (a *advice) needOf(demands []*history.Demand, now size) (n need) {
	for _, d := range demands {
		s := a.fit(d, now)
		if s.limit > n.limit {
			n.forLimit = d
		}
		if s.burst > n.burst {
			n.forBurst = d
		}
		n.size = n.atLeast(s)
	}
	return n
}

// because says why a need differs from the present size.
func (a *advice) because(n need, now size) string {
	d := n.forLimit
	if n.limit == now.limit {
		d = n.forBurst
	}
	if a.withHeadroom(max(d.Peak, d.Backlog)) > a.highest() {
		a.warnings = append(a.warnings, fmt.Sprintf("%s needs more than the highest limit, which is %s. Shorten the period.", a.describe(d), a.inUnit(int32(a.highest()))))
	}
	if n.burst >= 10*now.burst && n.burst >= 10_000 {
		a.warnings = append(a.warnings, a.describe(d)+" gets ten times the room or more. If that was a short flood, take it out before you apply the limits.")
	}
	switch {
	case n.limit == now.limit:
		return fmt.Sprintf("%s needed a burst of %s.", a.describe(d), a.Amount(d.Backlog))
	case d.Pattern == history.Steady && n.limit > now.limit:
		return a.describe(d) + " was steadily faster, and " + a.peakOf(d) + "."
	}
	return a.describe(d) + " " + a.peakOf(d) + "."
}

// set gives the policy or one of its overrides a size.
func (a *advice) set(of string, limit *int32, burst **int32, n need) {
	before := sizeOf(*limit, *burst)
	*limit, *burst = n.limit, a.burstFor(n.size, *burst)
	after := sizeOf(*limit, *burst)
	var changes []string
	if after.limit != before.limit {
		changes = append(changes, fmt.Sprintf("limit%s is %s, and was %s", of, a.inUnit(after.limit), a.inUnit(before.limit)))
	}
	if *burst != nil && after.burst != before.burst {
		changes = append(changes, fmt.Sprintf("burst%s is %s, and was %s", of, a.inUnit(after.burst), a.inUnit(before.burst)))
	}
	if len(changes) > 0 {
		a.reasons = append(a.reasons, "The "+strings.Join(changes, ". The ")+": "+a.because(n, before))
	}
	if after.burst < before.burst && a.InBytes() && int(after.burst) < a.InUnits(largestObject) {
		a.warnings = append(a.warnings, fmt.Sprintf("an object larger than %s could never be written under the new limit.", a.inUnit(after.burst)))
	}
}

// conclude says why nothing has changed, or warns of what the changes let through.
func (a *advice) conclude() {
	isRaised := len(a.spec.Overrides) > len(a.Spec.Overrides) || !sizeOf(a.Spec.Limit, a.Spec.Burst).covers(sizeOf(a.spec.Limit, a.spec.Burst))
	switch {
	case !a.changes() && len(a.demands) == 0:
		a.reasons = append(a.reasons, "It is unchanged, because no write was counted against it in "+display.Duration(a.span)+".")
	case !a.changes():
		a.reasons = append(a.reasons, "It is unchanged, because it has room for the ordinary writes of "+display.Duration(a.span)+", with the headroom.")
		if a.whyNotLower != "" {
			a.reasons = append(a.reasons, "It is not lowered, because "+a.whyNotLower+".")
		}
	case isRaised && a.InBytes():
		a.warnings = append(a.warnings, "the new limits let a writer store more. Check that the burst and ten minutes of the limit fit well within etcd.")
	case isRaised && a.InLosses():
		a.warnings = append(a.warnings, "the new limits let a writer destroy more. If those deletes were an accident or happen only once, leave the limits as they are.")
	}
	if a.spec.Algorithm == v1alpha1.LeakyBucket {
		a.warnings = append(a.warnings, "a LeakyBucket spaces writes evenly, so it may refuse a burst that is within this limit. Check it with sluice simulate.")
	}
}
