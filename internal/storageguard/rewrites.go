package storageguard

import (
	"math"
	"time"
)

// These are parts of the quota, in any compactionDelay.
const (
	// Rewrites may take passingShare. The last fifth of that is for quiet parties.
	passingShare, busyPassingShare = 0.25, 0.20
	// Renewals of Leases have renewalsShare besides. renewalShare is more than one writer's take, unless they are a flood.
	renewalsShare, renewalShare = 0.02, 0.005
)

// checkRewrites lets each party rewrite twice as much as all have left.
func (r *Rule) checkRewrites(w *Write, p *parties) Verdict {
	own := r.boundedRewrites(w, p)
	if own == 0 {
		return Verdict{}
	}
	quota, all := float64(r.Quota), r.rewrites.since(w.At.Add(-compactionDelay))
	limit := busyPassingShare * quota / r.replicas()
	if own <= quietShare*quota {
		limit = passingShare * quota / r.replicas()
	}
	share := 2 * (limit - all - w.passing())
	if own <= share {
		return Verdict{}
	}
	fading := min(1, math.Log(own/max(share, 1)))
	wait := max(time.Second, time.Duration(fading*float64(compactionDelay)))
	return r.refuse(Verdict{Cause: TooManyRewrites, Wait: wait, Used: int64(all), Limit: int64(limit)}, p, rewrittenBy)
}

// boundedRewrites returns what a write's parties have rewritten lately, with the write. It is zero
// if the bound does not apply. While the other checks hold, a party may rewrite once what it
// has added, as a restore does to set the status or the managed fields of each object.
func (r *Rule) boundedRewrites(w *Write, p *parties) float64 {
	if w.passing() == 0 || w.Class == CleanUp || w.Class == Excluded {
		return 0
	}
	own := p.most(rewrittenBy)
	if r.file.isKnown(w.At) {
		own = min(own, p.most(func(u *use) float64 { return float64(u.rewrittenInDay) })-p.most(func(u *use) float64 { return float64(u.added) }))
	}
	return max(0, own+w.passing())
}

// isFreeRenewal reports whether a write passes as the renewal of a Lease. Any other renewal is an ordinary write.
func (r *Rule) isFreeRenewal(w *Write, p *parties) bool {
	quota := float64(r.Quota)
	return w.Class == Renewal && rewrittenBy(p.writer()) < renewalShare*quota &&
		r.renewals.since(w.At.Add(-compactionDelay)) < renewalsShare*quota/r.replicas()
}

// countRewrite leaves out the writes that the bound could not have refused. They would use up everybody's room for rewrites.
func (r *Rule) countRewrite(w *Write, p *parties) {
	if r.isFreeRenewal(w, p) {
		r.renewals.add(w.At, coarseGrain, w.passing())
	} else if r.boundedRewrites(w, p) > 0 {
		r.rewrites.add(w.At, coarseGrain, w.passing())
	}
}
