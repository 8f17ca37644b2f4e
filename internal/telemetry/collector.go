package telemetry

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/counts"
	"sluice.dev/sluice/internal/counts/checkpoint"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/history"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/stats"
	"sluice.dev/sluice/internal/storageguard"
	"sluice.dev/sluice/limiter"
)

// Sources are read at each scrape.
type Sources struct {
	Stats       *stats.Table
	Replicas    *health.Replicas
	Memory      *limiter.Memory
	Failover    *counts.Failover
	Checkpoint  *checkpoint.Checkpoint
	Ready       func(*policy.Policy) diagnosis.Finding
	Lockouts    func(*policy.Policy) int
	StorageSize func() int64
	Guard       *storageguard.Guard

	// CertificateExpiry returns the zero time while there is no certificate.
	CertificateExpiry func() time.Time
}

// A scrape takes the series of one scrape.
type scrape chan<- prometheus.Metric

func (s scrape) gauge(name, help string, value int64, labels prometheus.Labels) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, float64(value))
}

func (s scrape) counter(name, help string, value int64, labels prometheus.Labels) {
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.CounterValue, float64(value))
}

func (s *Sources) collect(metrics chan<- prometheus.Metric) {
	out, view := scrape(metrics), s.Replicas.View()
	out.gauge("sluice_buckets", "Buckets in this replica's memory.", int64(s.Memory.Len()), nil)
	out.gauge("sluice_store_fallback", "1 while the shared store is unavailable and this replica counts in its own memory.", number(s.Failover.Down()), nil)
	out.gauge("sluice_store_may_evict", "1 if the shared store has a maxmemory-policy that can drop counts.", number(s.Failover.MayEvict()), nil)
	out.counter("sluice_store_errors_total", "Calls to the shared store that failed or timed out.", s.Failover.Errors(), nil)
	bytes, dropped := s.Checkpoint.Size()
	out.gauge("sluice_checkpoint_bytes", "Size of the last checkpoint that this replica saved.", bytes, nil)
	out.gauge("sluice_checkpoint_dropped_buckets", "Buckets that did not fit in the last checkpoint that this replica saved.", dropped, nil)
	s.collectStorage(out)
	s.collectNamespaces(out)
	out.gauge("sluice_webhook_reachable", "1 if the latest probe through the API server reached the webhook.", number(view.Reachable()), nil)
	out.gauge("sluice_certificate_expiry_timestamp_seconds", "When the serving certificate expires, or 0 while there is none.",
		max(0, s.CertificateExpiry().Unix()), nil)
	for _, reason := range health.ClusterReasons() {
		shown := slices.ContainsFunc(view.Faults(), func(f health.Fault) bool { return f.Cause.Reason() == reason })
		out.gauge("sluice_fault", "1 while a fault makes the count inexact, and for five minutes after.", number(shown), prometheus.Labels{"reason": reason})
	}
	for p, totals := range s.Stats.Totals() {
		s.collectPolicy(out, p, totals)
	}
}

func (s *Sources) collectStorage(out scrape) {
	size, r := s.StorageSize(), s.Guard.Report(s.Replicas.Clock.Now())
	if r != nil && r.Known {
		size = r.Size
		out.gauge("sluice_storage_used_bytes", "The storage guard's estimate of how much of etcd's file is in use.", r.Used, nil)
		out.gauge("sluice_storage_full_timestamp_seconds", "When etcd would be full at the last hour's growth, or 0 if that is not in sight.", max(0, r.FullAt.Unix()), nil)
	}
	out.gauge("sluice_storage_size_bytes", "Size of etcd's database, or 0 while nothing needs it or it is not known.", size, nil)
	if r != nil {
		out.gauge("sluice_storage_quota_bytes", "The quota of etcd that the storage guard goes by.", r.Quota, nil)
		for _, state := range []v1alpha1.StorageState{v1alpha1.StorageOpen, v1alpha1.StorageRationing, v1alpha1.StorageFull} {
			out.gauge("sluice_storage_state", "1 for the state of this replica's storage guard.", number(r.State == state), prometheus.Labels{"state": string(state)})
		}
	}
}

// collectNamespaces names only a few, so that the number of series does not grow with the cluster.
func (s *Sources) collectNamespaces(out scrape) {
	const named = 10
	flows, _ := s.Stats.LastHour()
	flows = slices.DeleteFunc(history.Sum(flows, history.Fields{Namespace: true}.Of), func(f history.Flow) bool { return f.Namespace == "" || f.IsFolded() })
	largest := func(figure func(history.Counts) int64) []history.Flow {
		history.SortBy(flows, figure)
		return slices.DeleteFunc(slices.Clone(flows[:min(len(flows), named)]), func(f history.Flow) bool { return figure(f.Counts) == 0 })
	}
	for _, f := range largest(func(c history.Counts) int64 { return c.Writes }) {
		out.gauge("sluice_namespace_writes", "Writes that were admitted in about the last hour, for the ten namespaces with the most.",
			f.Writes, prometheus.Labels{"target_namespace": f.Namespace})
	}
	for _, f := range largest(history.Counts.Over) {
		out.gauge("sluice_namespace_throttled", "Writes that were over a limit in about the last hour, in any mode, for the ten namespaces with the most.",
			f.Over(), prometheus.Labels{"target_namespace": f.Namespace})
	}
}

// collectPolicy gives a policy the series of only those fields that it uses. They go when it does.
func (s *Sources) collectPolicy(out scrape, p *policy.Policy, totals *stats.Totals) {
	key := p.Key()
	decided := func(result string, count int64, current bool) {
		// A series that starts at zero lets rate() see the first request.
		if count > 0 || current {
			out.counter("sluice_decisions_total", "Requests that a policy admitted, or that were over its limit and refused, warned or audited.",
				count, prometheus.Labels{"policy": key, "result": result})
		}
	}
	decided("admitted", totals.Admitted.Load(), p.Guard == nil)
	decided("refused", totals.Refused.Load(), p.Mode == v1alpha1.ModeEnforce)
	decided("warned", totals.Warned.Load(), p.Mode == v1alpha1.ModeWarn)
	decided("audited", totals.Audited.Load(), p.Mode == v1alpha1.ModeAudit)

	out.counter("sluice_bucket_evictions_total", "Buckets that a policy gave up because the table was full.", totals.Evicted.Load(), prometheus.Labels{"policy": key})
	if ready := s.Ready(p); ready.Reason != "" && !p.State.Expired {
		out.gauge("sluice_policy_ready", "1 if the policy's Ready condition is true, as this replica sees it. An expired policy has none.",
			number(ready.Ready()), prometheus.Labels{"policy": key})
	}
	if p.InBytes() {
		out.counter("sluice_admitted_bytes_total", "What the admitted writes have cost a policy in bytes.", totals.KiB.Load()<<10, prometheus.Labels{"policy": key})
	}
	if len(p.Spec.MatchConditions) > 0 {
		out.counter("sluice_condition_failures_total", "Writes on which one of a policy's matchConditions failed, or ran over its cost.",
			totals.Failures.Load(), prometheus.Labels{"policy": key})
	}
	if p.Lockout > 0 {
		out.gauge("sluice_lockouts", "Budgets of a policy that are locked out, or that would be in mode Enforce.",
			int64(s.Lockouts(p)), prometheus.Labels{"policy": key, "mode": string(p.Mode)})
	}
	if p.StorageAbove > 0 && p.Err == nil {
		out.gauge("sluice_storage_brake_engaged", "1 while etcd is over the size in a policy's enforceWhen.", number(!p.State.Standby), prometheus.Labels{"policy": key})
	}
	if raising := slices.DeleteFunc(slices.Clone(p.State.Grants), func(g *policy.Grant) bool { return g.Spec.Reset }); len(raising) > 0 {
		out.gauge("sluice_grants", "Grants that raise a policy's limit.", int64(len(raising)), prometheus.Labels{"policy": key})
	}
}

func number(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
