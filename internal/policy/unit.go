package policy

import (
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"sluice.dev/sluice/api/v1alpha1"
)

// unit returns how many of the limiter's units make one of the policy's. The
// limiter counts requests or KiB.
func (c *compiler) unit(path *field.Path) int {
	if c.policy.Spec.Unit == "" {
		return 1
	}
	return max(1, lookUp(c, path, c.policy.Spec.Unit, map[v1alpha1.Unit]int{v1alpha1.UnitRequests: 1, v1alpha1.UnitKiB: 1, v1alpha1.UnitMiB: 1024}))
}

// InBytes reports whether the policy counts bytes. Its costs and limits are then in KiB.
func (p *Policy) InBytes() bool { return p.Spec.Unit != "" && p.Spec.Unit != v1alpha1.UnitRequests }

// InUnits converts a count of the limiter's to the policy's unit, rounding up.
func (p *Policy) InUnits(count int) int { return (count + p.scale - 1) / p.scale }

// Amount words a count of the limiter's, such as "60", "50 MiB" or "1500 KiB".
func (p *Policy) Amount(count int) string {
	switch {
	case !p.InBytes():
		return strconv.Itoa(count)
	case count%p.scale == 0:
		return strconv.Itoa(count/p.scale) + " " + string(p.Spec.Unit)
	}
	return strconv.Itoa(count) + " " + string(v1alpha1.UnitKiB)
}
