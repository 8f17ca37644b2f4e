package policy

import (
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
}

type override struct {
	name              string
	subjects          Subjects
	namespaceSelector labels.Selector // nil if not given
	limit             limiter.Limit
}

// Match returns the limit and the budget for a write that the policy applies to.
func (p *Policy) Match(w *Write, labelsOf NamespaceLabels) Match {
	m := Match{Policy: p, Limit: p.limit, Budget: p.budget(w, labelsOf), ResetAt: p.ResetAt(w)}
	var space [256]byte
	key := space[:0]
	if g := p.grantFor(w); g != nil {
		// A grant that is made again under its old name starts afresh.
		m.Override, m.Limit, key = GrantPrefix+g.Name, g.LimitOn(p), appendText(key, GrantPrefix+string(g.UID))
	} else if o := p.overrideFor(w, labelsOf); o != nil {
		m.Override, m.Limit, key = o.name, o.limit, appendText(key, o.name)
	} else {
		key = appendText(key, "")
	}
	m.Key = string(m.Budget.AppendKey(key))
	return m
}

func (p *Policy) grantFor(w *Write) *Grant {
	for _, g := range p.State.Grants {
		if !g.Spec.Reset && g.Covers(w) {
			return g
		}
	}
	return nil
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

// LimitUnder returns the limit of a Match with an Override that the policy has.
func (p *Policy) LimitUnder(name string) limiter.Limit {
	for _, g := range p.State.Grants {
		if !g.Spec.Reset && name == GrantPrefix+g.Name {
			return g.LimitOn(p)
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

// Rate words the limit, such as "60 per 1m".
func (m *Match) Rate() string {
	if m.Policy.Guard != nil {
		return "its share of etcd"
	}
	return m.Policy.Amount(m.Limit.Requests) + " per " + m.Policy.Spec.Period
}
