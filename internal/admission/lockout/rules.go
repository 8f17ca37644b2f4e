package lockout

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/limiter"
)

// idOf returns a hash of the policy's per, followed by a hash of the budget. So a lockout
// outlives every edit except a change of per, after which its budget no longer exists.
func idOf(m *policy.Match) string {
	sum := sha256.Sum256([]byte(m.Key))
	return scopeOf(m.Policy) + hex.EncodeToString(sum[:16])
}

func scopeOf(p *policy.Policy) string {
	sum := sha256.Sum256(fmt.Append(nil, slices.Sorted(slices.Values(p.Spec.Per))))
	return hex.EncodeToString(sum[:4]) + "-"
}

// remaining returns for how much longer a lockout holds under the policy as it is now.
func remaining(l *v1alpha1.Lockout, p *policy.Policy, now time.Time) time.Duration {
	switch {
	case p.Lockout == 0, p.ExpiredAt(now), l.Predicted && p.Enforces(), !p.HasOverride(l.Override), wasReset(l, p, now):
		return 0
	case p.Lockout == limiter.Never:
		return limiter.Never
	}
	// Since is rounded down to a second, and no lockout may be shorter than the policy says.
	return max(0, l.Since.Add(p.Lockout+time.Second).Sub(now))
}

// wasReset reports whether a later reset covers the write that began the lockout.
func wasReset(l *v1alpha1.Lockout, p *policy.Policy, now time.Time) bool {
	if len(p.State.Grants) == 0 {
		return false
	}
	return l.Since.Time.Before(p.ResetAt(&policy.Write{User: l.User, Groups: policy.ImpliedGroups(l.User), Namespace: l.Namespace, At: now}))
}
