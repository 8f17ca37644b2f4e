package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/server/readiness"
	"sluice.dev/sluice/internal/server/tally"
)

// A policyCollector reads each policy's counts and readiness at the time of a
// scrape, so a policy's series go when the policy does.
type policyCollector struct {
	tally     *tally.Tally
	readiness *readiness.Board
	shut      func(*policy.Policy) int

	decisions, evictions, ready, bytes, failures, lockouts, brake, grants *prometheus.Desc
}

func newPolicyCollector(s *Sources) *policyCollector {
	return &policyCollector{
		tally:     s.Tally,
		readiness: s.Readiness,
		shut:      s.Shut,
		decisions: prometheus.NewDesc("sluice_decisions_total",
			"Requests that a policy admitted, or that were over its limit and refused, warned or audited.",
			[]string{"policy", "result"}, nil),
		evictions: prometheus.NewDesc("sluice_bucket_evictions_total",
			"Buckets that a policy gave up because the table was full.", []string{"policy"}, nil),
		ready: prometheus.NewDesc("sluice_policy_ready",
			"1 if the policy's Ready condition is true, as this replica sees it. An expired policy has none.", []string{"policy"}, nil),
		bytes: prometheus.NewDesc("sluice_admitted_bytes_total",
			"What the admitted writes have cost a policy in bytes.", []string{"policy"}, nil),
		failures: prometheus.NewDesc("sluice_condition_failures_total",
			"Writes on which one of a policy's matchConditions failed, or ran over its cost.", []string{"policy"}, nil),
		lockouts: prometheus.NewDesc("sluice_lockouts",
			"Budgets of a policy that are shut, or that would be in mode Enforce.", []string{"policy", "mode"}, nil),
		brake: prometheus.NewDesc("sluice_storage_brake_engaged",
			"1 while etcd is over the size in a policy's enforceWhen.", []string{"policy"}, nil),
		grants: prometheus.NewDesc("sluice_grants",
			"Grants that raise a policy's limit.", []string{"policy"}, nil),
	}
}

func (c *policyCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.decisions, c.evictions, c.ready, c.bytes, c.failures, c.lockouts, c.brake, c.grants} {
		descs <- desc
	}
}

func (c *policyCollector) Collect(metrics chan<- prometheus.Metric) {
	for p, r := range c.tally.Records() {
		key := p.Key()
		decided := func(result string, count int64, current bool) {
			// A series that starts at zero lets rate() see the first request.
			if count > 0 || current {
				metrics <- prometheus.MustNewConstMetric(c.decisions, prometheus.CounterValue, float64(count), key, result)
			}
		}
		decided("admitted", r.Admitted.Load(), true)
		decided("refused", r.Refused.Load(), p.Mode == v1alpha1.ModeEnforce)
		decided("warned", r.Warned.Load(), p.Mode == v1alpha1.ModeWarn)
		decided("audited", r.Audited.Load(), p.Mode == v1alpha1.ModeAudit)

		metrics <- prometheus.MustNewConstMetric(c.evictions, prometheus.CounterValue, float64(r.Evicted.Load()), key)
		if entry, checked := c.readiness.Get(p.UID); checked && !p.State.Expired {
			metrics <- prometheus.MustNewConstMetric(c.ready, prometheus.GaugeValue, number(entry.Ready()), key)
		}
		c.collectFeatures(metrics, p, r)
	}
}

// collectFeatures gives a policy the series of only those fields that it uses.
func (c *policyCollector) collectFeatures(metrics chan<- prometheus.Metric, p *policy.Policy, r *tally.Record) {
	if p.InBytes() {
		metrics <- prometheus.MustNewConstMetric(c.bytes, prometheus.CounterValue, float64(r.KiB.Load()<<10), p.Key())
	}
	if len(p.Spec.MatchConditions) > 0 {
		metrics <- prometheus.MustNewConstMetric(c.failures, prometheus.CounterValue, float64(r.Failures.Load()), p.Key())
	}
	if p.Lockout > 0 {
		metrics <- prometheus.MustNewConstMetric(c.lockouts, prometheus.GaugeValue, float64(c.shut(p)), p.Key(), string(p.Mode))
	}
	if p.StorageAbove > 0 && p.Err == nil {
		metrics <- prometheus.MustNewConstMetric(c.brake, prometheus.GaugeValue, number(!p.State.Standby), p.Key())
	}
	if raising := slices.DeleteFunc(slices.Clone(p.State.Grants), func(g *policy.Grant) bool { return g.Spec.Reset }); len(raising) > 0 {
		metrics <- prometheus.MustNewConstMetric(c.grants, prometheus.GaugeValue, float64(len(raising)), p.Key())
	}
}
