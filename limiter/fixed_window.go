package limiter

// A fixed window opens at b.at and counts whole requests until it expires.

func (r *rule) weighFixedWindow(b *bucket, now, cost int64) (wait int64) {
	if b.used+cost <= r.limit {
		return 0
	}
	return b.expires - now
}

func (r *rule) chargeFixedWindow(b *bucket, cost int64) {
	b.used += cost
	b.expires = b.at + r.period
}
