package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/limiter"
)

// A Match is a policy as it applies to one write: whose budget pays, and under which limit.
type Match struct {
	Policy *Policy
	Budget Budget

	// Override names the override that gave Limit, if one did. For a grant it starts with GrantPrefix.
	Override string
	Limit    limiter.Limit

	// Key names the budget's bucket within the policy's BucketGroup.
	Key string
	// ResetAt is the time of the latest reset that covers the write, or zero.
	ResetAt time.Time

	// Grant is set if one gave Limit, or lifts it. Only then is ungranted set too.
	Grant     *Grant
	ungranted *Match
}

// WithoutGrant returns the match that the write would have if no grant covered it.
func (m *Match) WithoutGrant() *Match { return cmp.Or(m.ungranted, m) }

// IsUnlimited reports whether a grant lifts the limit.
func (m *Match) IsUnlimited() bool { return m.Grant != nil && m.Grant.IsUnlimited() }

// KeyOf returns the Key of a budget under an override, which is "" for none.
func KeyOf(override string, b Budget) string {
	var space [256]byte
	return string(b.AppendKey(appendText(space[:0], override)))
}

type override struct {
	name              string
	subjects          Subjects
	namespaceSelector labels.Selector // nil if not given
	limit             limiter.Limit
}

// Match returns the limit and the budget for a write that the policy applies to.
func (p *Policy) Match(w *Write, labelsOf NamespaceLabels) Match {
	w = p.View(w)
	m := Match{Policy: p, Limit: p.limit, Budget: p.budget(w, labelsOf), ResetAt: p.ResetAt(w)}
	if o := p.overrideFor(w, labelsOf); o != nil {
		m.Override, m.Limit = o.name, o.limit
	}
	m.Key = KeyOf(m.Override, m.Budget)
	if g := p.grantFor(w, &m); g != nil {
		return m.under(g)
	}
	return m
}

// under returns the match with a grant's limit, and a budget of its own.
func (m Match) under(g *Grant) Match {
	granted := m
	granted.Grant, granted.ungranted, granted.Override = g, &m, GrantPrefix+g.Name
	// A grant that is made again under its old name starts afresh.
	granted.Key = KeyOf(GrantPrefix+string(g.UID), m.Budget)
	if !g.IsUnlimited() {
		granted.Limit = higher(m.Limit, g.LimitOn(m.Policy))
	}
	return granted
}

// grantFor returns the grant that gives a write the most, if any gives more than it has without one.
func (p *Policy) grantFor(w *Write, m *Match) (best *Grant) {
	if m.Override != "" && m.Limit.Requests == 0 {
		return nil
	}
	most := m.Limit
	for _, g := range p.State.Grants {
		switch {
		case g.Spec.Reset || !g.Covers(w):
		case g.IsUnlimited():
			return g
		case higher(most, g.LimitOn(p)) != higher(most, most):
			best, most = g, higher(most, g.LimitOn(p))
		}
	}
	return best
}

// higher returns a limit with the higher rate and the higher burst of two.
func higher(a, b limiter.Limit) limiter.Limit {
	burst := max(Capacity(a), Capacity(b))
	if a.Requests, a.Burst = max(a.Requests, b.Requests), 0; burst != a.Requests {
		a.Burst = burst
	}
	return a
}

// Capacity returns the most that a full budget admits at once.
func Capacity(l limiter.Limit) int {
	if l.Requests == 0 {
		return 0
	}
	return cmp.Or(l.Burst, l.Requests)
}

func (p *Policy) overrideFor(w *Write, labelsOf NamespaceLabels) *override {
	for i := range p.overrides {
		if o := &p.overrides[i]; o.covers(w, labelsOf) {
			return o
		}
	}
	return nil
}

// ResetAt returns the time of the latest reset that covers a write and has come, or zero.
func (p *Policy) ResetAt(w *Write) (latest time.Time) {
	for _, g := range p.State.Grants {
		if g.Spec.Reset && g.ResetTime.After(latest) && !w.At.Before(g.ResetTime) && g.Covers(w) {
			latest = g.ResetTime
		}
	}
	return latest
}

// HasOverride reports whether a Match of the policy can have this Override.
func (p *Policy) HasOverride(name string) bool {
	if grant, ok := strings.CutPrefix(name, GrantPrefix); ok {
		return slices.ContainsFunc(p.State.Grants, func(g *Grant) bool { return g.Name == grant })
	}
	return name == "" || slices.ContainsFunc(p.overrides, func(o override) bool { return o.name == name })
}

// Overrides returns the names of the policy's overrides.
func (p *Policy) Overrides() (names []string) {
	for i := range p.overrides {
		names = append(names, p.overrides[i].name)
	}
	return names
}

// LimitUnder returns the limit of a Match with an Override that the policy has.
func (p *Policy) LimitUnder(name string) limiter.Limit {
	for _, g := range p.State.Grants {
		if g.Spec.Limit != nil && name == GrantPrefix+g.Name {
			return higher(p.limit, g.LimitOn(p))
		}
	}
	for i := range p.overrides {
		if p.overrides[i].name == name {
			return p.overrides[i].limit
		}
	}
	return p.limit
}

// DescribeOverride words an Override for the end of a phrase, such as " (override ci)".
func DescribeOverride(name string) string {
	if grant, ok := strings.CutPrefix(name, GrantPrefix); ok {
		return " (grant " + grant + ")"
	} else if name != "" {
		return " (override " + name + ")"
	}
	return ""
}

func (o *override) covers(w *Write, labelsOf NamespaceLabels) bool {
	return (o.subjects.Empty() || o.subjects.Name(w)) && (o.namespaceSelector == nil || selectsNamespace(o.namespaceSelector, w, labelsOf))
}

// Rate words the limit, such as "60 per 1m" or "60 per 1m with a burst of 10".
func (m *Match) Rate() string {
	if m.Policy.Guard != nil {
		return "its share of etcd"
	}
	rate := m.Policy.Amount(m.Limit.Requests) + " per " + m.Policy.Spec.Period
	if burst := Capacity(m.Limit); burst != m.Limit.Requests {
		rate += " with a burst of " + m.Policy.Amount(burst)
	}
	return rate
}
