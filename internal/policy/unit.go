package policy

import (
	"cmp"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"sluice.dev/sluice/api/v1alpha1"
)

// unit returns how many of the limiter's units make one of the policy's. The
// limiter counts requests, KiB or losses.
func (c *compiler) unit(path *field.Path) int {
	if c.policy.Spec.Unit == "" {
		return 1
	}
	return max(1, lookUp(c, path, c.policy.Spec.Unit, map[v1alpha1.Unit]int{
		v1alpha1.UnitRequests: 1, v1alpha1.UnitKiB: 1, v1alpha1.UnitMiB: 1024, v1alpha1.UnitLosses: 1,
	}))
}

func (c *compiler) olderThan(path *field.Path) time.Duration {
	const byDefault = "24h"
	if !c.policy.InLosses() {
		return 0
	}
	return c.duration(path, cmp.Or(c.policy.Spec.OlderThan, byDefault))
}

// InLosses reports whether the policy counts what deletes destroy.
func (p *Policy) InLosses() bool { return p.Spec.Unit == v1alpha1.UnitLosses }

// View returns a write as the policy sees it. In Losses, the delete of a namespace
// counts as a write in that namespace.
func (p *Policy) View(w *Write) *Write {
	if !p.InLosses() || w.inItself || !w.Resource.IsNamespaces() {
		return w
	}
	inItself := *w
	inItself.inItself, inItself.Content.input = true, nil
	return &inItself
}

// InBytes reports whether the policy counts bytes. Its costs and limits are then in KiB.
func (p *Policy) InBytes() bool {
	return p.Spec.Unit == v1alpha1.UnitKiB || p.Spec.Unit == v1alpha1.UnitMiB
}

// InUnits converts a count of the limiter's to the policy's unit, rounding up.
func (p *Policy) InUnits(count int) int { return (count + p.scale - 1) / p.scale }

// Amount words a count of the limiter's, such as "60", "350 losses", "50 MiB" or "1500 KiB".
func (p *Policy) Amount(count int) string {
	switch {
	case p.InLosses():
		return strconv.Itoa(count) + " losses"
	case !p.InBytes():
		return strconv.Itoa(count)
	case count%p.scale == 0:
		return strconv.Itoa(count/p.scale) + " " + string(p.Spec.Unit)
	}
	return strconv.Itoa(count) + " " + string(v1alpha1.UnitKiB)
}
