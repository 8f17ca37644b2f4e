package limiter

// A leaky bucket is a token bucket whose missing tokens are read as a queue: a
// request's turn comes when all that is ahead of it has drained.
func (r *rule) weighLeakyBucket(b *bucket, now, cost int64) (wait, turn int64) {
	turn = min(ceilDiv(r.missing(b, now), r.limit), b.expires-now)
	return max(r.weighTokenBucket(b, now, cost), turn-r.maxDelay), turn
}
