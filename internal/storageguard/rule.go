package storageguard

import (
	"hash/maphash"
	"math"
	"time"
)

// These are parts of the quota.
const (
	// From rationAt to fullAt, a party's share falls to quietShare. From lastResortAt to
	// stopAt, it falls to nothing.
	rationAt, fullAt, lastResortAt, stopAt = 0.80, 0.90, 0.92, 0.94
	// ceiling is what the step keeps the file under.
	ceiling = 0.95

	quietShare = 0.001
)

// A resource stops altogether at objectsCeiling times Settings.MaxObjects.
const objectsCeiling = 1.5

// Settings are what a Rule is told by the StorageGuard and by the cluster.
type Settings struct {
	Quota int64
	// Stated is set if the user gave the quota. Assumed is set if not even the platform did.
	Stated, Assumed bool
	// MaxObjects is zero for no bound.
	MaxObjects int64
	// Replicas is how many answer calls. They do not see each other's writes, so each takes
	// an equal part of the step, of a party's share and of the bound on rewrites.
	Replicas int
	// Enforce is false if the writes that the rule refuses are stored all the same.
	Enforce bool
}

func (s *Settings) replicas() float64 { return float64(max(1, s.Replicas)) }

// A Cause says which check has refused a write. It is empty if none has.
type Cause string

// The causes.
const (
	ShortOfRoom     Cause = "shortOfRoom"
	TooManyRewrites Cause = "tooManyRewrites"
	TooManyObjects  Cause = "tooManyObjects"
	// AwaitingCompaction means that a clean-up has stored as many objects again as there is room for.
	AwaitingCompaction Cause = "awaitingCompaction"
	// AwaitingReading means that the step is spent.
	AwaitingReading Cause = "awaitingReading"
)

// A Verdict is the answer to one write.
type Verdict struct {
	Cause Cause
	// Wait is about how long until the write would pass, or zero if waiting will not help.
	Wait time.Duration

	// The rest explains a refusal. Own is what the writer has done with the resource, and
	// Shared is the most of the namespaces that it writes to and belongs to. Both are in
	// objects for TooManyObjects, and in bytes otherwise.
	Own, Shared int64
	// Used is how much there is of what is short, and Limit how much there may be.
	Used, Limit int64
	// QuotaAssumed is set if Limit comes from a quota that the user has not stated.
	QuotaAssumed bool
	// AfterCleanUp is set if the write would pass, once etcd has freed the objects that were deleted.
	AfterCleanUp bool
}

// A Rule guards one database.
type Rule struct {
	Settings
	file  file
	usage usage
	trend trend
	// rewrites has the passing bytes that were held to their bound, and renewals those of Leases that were not.
	rewrites, renewals series

	// These are the last times at which each state was called for.
	rationingAt, fullAt time.Time
}

// NewRule returns a rule that has had no reading.
func NewRule(s Settings) *Rule {
	return &Rule{
		Settings: s,
		file:     file{ratio: 1, contents: contents{resources: map[string]*resource{}}},
		usage:    usage{seed: maphash.MakeSeed(), uses: map[uint64]use{}},
	}
}

// Read takes in a reading. It ignores one that has no size, or that is older than the last.
func (r *Rule) Read(reading Reading) {
	if reading.Size > 0 && reading.At.After(r.file.readAt) {
		r.file.read(reading, &r.Settings)
		r.trend.add(reading.At, &r.file)
		r.noteState(reading.At)
	}
}

// Peek returns the verdict that a write would get, and changes nothing.
func (r *Rule) Peek(w *Write) Verdict {
	p := r.usage.partiesOf(w)
	return r.judge(w, &p)
}

// Admit decides on a write, and counts it.
func (r *Rule) Admit(w *Write) Verdict {
	p := r.usage.partiesOf(w)
	verdict := r.judge(w, &p)
	if verdict.Cause != "" && verdict.Cause != AwaitingReading {
		r.rationingAt = w.At
	}
	isStored := verdict.Cause == "" || !r.Enforce
	if isStored {
		r.countRewrite(w, &p)
		r.file.add(w, r.isQuiet(w, &p), &r.Settings)
	}
	r.usage.update(&p, w.At, func(u *use) {
		switch {
		case isStored:
			u.add(w)
		case verdict.Cause == ShortOfRoom && u.weight()+w.stored() > quietShare*float64(r.Quota):
			u.refused, u.refusedAt = u.refused+float32(w.stored()), u.at
		case verdict.Cause == TooManyObjects:
			u.refusedObjects++
		}
	})
	return verdict
}

// quotaIsWrong reports whether the file is larger than the quota. etcd can pass its
// quota by a few writes, so one that the user has stated gets the benefit of the doubt.
func (r *Rule) quotaIsWrong() bool {
	if r.Stated {
		return r.file.size() > 1.1*float64(r.Quota)
	}
	return r.file.size() > float64(r.Quota)
}

func (r *Rule) judge(w *Write, p *parties) Verdict {
	switch {
	case w.Class == Excluded || r.isFreeRenewal(w, p):
		return Verdict{}
	case w.Class == CleanUp:
		return r.checkCleanUp(w, p)
	}
	if verdict := r.checkObjects(w, p); verdict.Cause != "" || r.quotaIsWrong() {
		return verdict
	}
	if verdict := r.checkRewrites(w, p); verdict.Cause != "" || !r.file.isKnown(w.At) {
		return verdict
	}

	weight := weightOf(w, p)
	if r.Assumed && weight <= quietShare*float64(r.Quota) {
		return Verdict{}
	}
	// A party that is being refused would be the first to try pages that are not free yet.
	cautious := float64(w.At.Unix())-p.most(refusedAtOf) < compactionDelay.Seconds()
	if used := r.file.used(w.At, cautious); weight >= r.share(used+w.stored()) {
		afterCleanUp := weight < r.share(min(used, r.file.ratio*r.file.kept(w.At))+w.stored())
		return r.refuse(Verdict{Cause: ShortOfRoom, Used: int64(used), Limit: r.Quota, AfterCleanUp: afterCleanUp}, p, storedBy)
	}
	return r.checkStep(w, p)
}

// checkCleanUp paces the deletion of many objects with finalizers. etcd stores each once more to
// mark it, so deleting a leak would otherwise double it. A writer's first few always pass.
func (r *Rule) checkCleanUp(w *Write, p *parties) Verdict {
	quota := float64(r.Quota)
	if w.Stored == 0 || rewrittenBy(p.writer()) <= quietShare*quota || r.quotaIsWrong() || !r.file.isKnown(w.At) {
		return Verdict{}
	}
	used, verdict := r.file.used(w.At, true), r.checkStep(w, p)
	if used+w.stored() >= fullAt*quota || verdict.Cause == ShortOfRoom {
		return r.refuse(Verdict{Cause: AwaitingCompaction, Wait: compactionDelay / 2, Used: int64(used), Limit: r.Quota}, p, rewrittenBy)
	}
	return verdict
}

// weightOf returns that of a write's heaviest party, with the write.
func weightOf(w *Write, p *parties) float64 {
	if w.Class == Plugin {
		return 0
	}
	return p.most((*use).weight) + w.stored()
}

// isQuiet reports whether a write is a small one by a party that has taken next to no room.
func (r *Rule) isQuiet(w *Write, p *parties) bool {
	return w.Stored <= largeObject && !w.Guessed && p.most((*use).weight) <= quietShare*float64(r.Quota)
}

// share returns what one party may weigh while so much is used. The last resort does not
// rest on the estimate alone: the file itself must be that large.
func (r *Rule) share(used float64) float64 {
	quota := float64(r.Quota)
	if used < rationAt*quota {
		return math.Inf(1)
	}
	left := (stopAt - min(used, r.file.size())/quota) / (stopAt - lastResortAt)
	return max((fullAt*quota-used)/4/r.replicas(), quietShare*quota*min(1, left))
}

// checkObjects lets each party have added a quarter of the objects that there is still room for.
func (r *Rule) checkObjects(w *Write, p *parties) Verdict {
	if w.Objects <= 0 || r.MaxObjects == 0 || w.Resource == Events {
		return Verdict{}
	}
	count, limit := r.file.resource(w.Resource).objects.value(), float64(r.MaxObjects)
	weight := p.most(func(u *use) float64 { return float64(u.objects + u.refusedObjects) })
	if w.Class == Plugin {
		weight = 0
	}
	if count < limit || weight < (objectsCeiling*limit-count)/4 {
		return Verdict{}
	}
	return r.refuse(Verdict{Cause: TooManyObjects, Used: int64(count), Limit: r.MaxObjects}, p, func(u *use) float64 { return float64(u.objects) })
}

func (r *Rule) refuse(v Verdict, p *parties, figure func(*use) float64) Verdict {
	v.Own, v.Shared = int64(math.Round(figure(&p.uses[0]))), int64(math.Round(max(figure(&p.uses[1]), figure(&p.uses[2]))))
	v.QuotaAssumed = !r.Stated && v.Cause != TooManyObjects
	return v
}

func rewrittenBy(u *use) float64 { return float64(u.rewritten) }
func refusedAtOf(u *use) float64 { return float64(u.refusedAt) }
func storedBy(u *use) float64    { return float64(u.added + u.rewritten + u.deleted) }
