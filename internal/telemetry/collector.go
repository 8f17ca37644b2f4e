package telemetry

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/stats"
)

// A collector makes the series that have labels. Those of a policy go when it does.
type collector struct {
	*Sources
	fault, decisions, evictions, ready, bytes, failures, lockouts, brake, grants *prometheus.Desc
}

func newCollector(s *Sources) *collector {
	return &collector{
		Sources: s,
		fault: prometheus.NewDesc("sluice_fault",
			"1 while a fault makes the count inexact, and for five minutes after.", []string{"reason"}, nil),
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

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.fault, c.decisions, c.evictions, c.ready, c.bytes, c.failures, c.lockouts, c.brake, c.grants} {
		descs <- desc
	}
}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	faults := c.Replicas.View().Faults()
	for _, reason := range health.ClusterReasons() {
		shown := slices.ContainsFunc(faults, func(f health.Fault) bool { return f.Cause.Reason() == reason })
		metrics <- prometheus.MustNewConstMetric(c.fault, prometheus.GaugeValue, number(shown), reason)
	}
	for p, r := range c.Stats.Totals() {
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
		if ready := c.Ready(p); ready.Reason != "" && !p.State.Expired {
			metrics <- prometheus.MustNewConstMetric(c.ready, prometheus.GaugeValue, number(ready.Ready()), key)
		}
		c.collectFeatures(metrics, p, r)
	}
}

// collectFeatures gives a policy the series of only those fields that it uses.
func (c *collector) collectFeatures(metrics chan<- prometheus.Metric, p *policy.Policy, r *stats.Totals) {
	if p.InBytes() {
		metrics <- prometheus.MustNewConstMetric(c.bytes, prometheus.CounterValue, float64(r.KiB.Load()<<10), p.Key())
	}
	if len(p.Spec.MatchConditions) > 0 {
		metrics <- prometheus.MustNewConstMetric(c.failures, prometheus.CounterValue, float64(r.Failures.Load()), p.Key())
	}
	if p.Lockout > 0 {
		metrics <- prometheus.MustNewConstMetric(c.lockouts, prometheus.GaugeValue, float64(c.Lockouts(p)), p.Key(), string(p.Mode))
	}
	if p.StorageAbove > 0 && p.Err == nil {
		metrics <- prometheus.MustNewConstMetric(c.brake, prometheus.GaugeValue, number(!p.State.Standby), p.Key())
	}
	if raising := slices.DeleteFunc(slices.Clone(p.State.Grants), func(g *policy.Grant) bool { return g.Spec.Reset }); len(raising) > 0 {
		metrics <- prometheus.MustNewConstMetric(c.grants, prometheus.GaugeValue, float64(len(raising)), p.Key())
	}
}
