package limiter

import "time"

// A refusal is an answer that stands until a time, unless its bucket changes.
// A client that is over its limit asks the same again and again. Each shard
// keeps one refusal, so that such a flood is answered without the shard's lock.
type refusal struct {
	id          bucketID
	rule        rule
	cost        int64
	from, until int64
}

// repeatable reports whether a check asks for no more than a verdict.
func (c *Check) repeatable() bool { return c.Balance == nil && c.ResetAt.IsZero() }

// repeatRefusal answers a request that has one check, if its shard has just refused the same.
func (m *Memory) repeatRefusal(p *place) (ok bool) {
	r := p.shard.refusal.Load()
	if r == nil || r.id != p.id || r.rule != p.rule || r.cost != p.cost || !p.check.repeatable() {
		return false
	}
	now := m.now()
	if now < r.from || now >= r.until {
		return false
	}
	p.check.Verdict = Verdict{Wait: time.Duration(r.until-now) * time.Microsecond}
	return true
}

// keepRefusal is for a place that has just been weighed. It leaves another
// bucket's refusal to run out, so that many refused keys do not each allocate one.
func (p *place) keepRefusal(now int64) {
	wait := p.check.Verdict.Wait
	if wait == 0 || wait == Never || !p.check.repeatable() {
		return
	}
	if p.shard.buckets.find(p.id).lag > 0 {
		return // only weighing notices when the clock has caught up
	}
	if r := p.shard.refusal.Load(); r == nil || r.until <= now {
		p.shard.refusal.Store(&refusal{p.id, p.rule, p.cost, now, now + wait.Microseconds()})
	}
}

// forgetRefusal must be called whenever a bucket may change.
func (s *shard) forgetRefusal(id bucketID) {
	if r := s.refusal.Load(); r != nil && r.id == id {
		s.refusal.Store(nil)
	}
}
