package limiter

// A token bucket counts the tokens that are missing, so that a new limit keeps
// what has been used. One token is r.period units and every microsecond repays
// r.limit of them, which leaves no fraction to round.

func (r *rule) missing(b *bucket, now int64) int64 {
	return max(0, b.used-(now-b.at)*r.limit)
}

func (r *rule) weighTokenBucket(b *bucket, now, cost int64) (wait int64) {
	excess := r.missing(b, now) - (r.capacity-cost)*r.period
	if excess <= 0 {
		return 0
	}
	return ceilDiv(excess, r.limit)
}

func (r *rule) chargeTokenBucket(b *bucket, now, cost int64) {
	b.used = r.missing(b, now) + cost*r.period
	b.at = now
	b.expires = now + ceilDiv(b.used, r.limit)
}
