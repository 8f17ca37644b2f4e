// Package telemetry shows Sluice's state as Prometheus metrics and as Events. No label
// holds the name of a user or an object, so clients cannot add series.
//
// It keeps no state beyond its counters, and takes no lock of its own. Most metrics are
// read from their sources at each scrape.
package telemetry

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sluice.dev/sluice/internal/counts"
	"sluice.dev/sluice/internal/health"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/policy/diagnosis"
	"sluice.dev/sluice/internal/stats"
)

// Sources are read at each scrape.
type Sources struct {
	Stats       *stats.Table
	Replicas    *health.Replicas
	Store       *counts.Store
	Ready       func(*policy.Policy) diagnosis.Finding
	Lockouts    func(*policy.Policy) int
	StorageSize func() int64

	// CertificateExpiry returns the zero time while there is no certificate.
	CertificateExpiry func() time.Time
}

// Metrics takes the observations that have no other home.
type Metrics struct {
	decisions, holds     prometheus.Histogram
	reviewErrors, faults *prometheus.CounterVec
	uncounted            prometheus.Counter
}

// Register adds every metric to a registry.
func Register(registry prometheus.Registerer, s Sources) *Metrics {
	factory := promauto.With(registry)
	gauge := func(name, help string, value func() float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	gauge("sluice_buckets", "Buckets in this replica's memory.",
		func() float64 { return float64(s.Store.State().Buckets) })
	gauge("sluice_store_fallback", "1 while the shared store is unavailable and this replica counts in its own memory.",
		func() float64 { return number(s.Store.State().Down) })
	gauge("sluice_store_may_evict", "1 if the shared store has a maxmemory-policy that can drop counts.",
		func() float64 { return number(s.Store.State().MayEvict) })
	gauge("sluice_checkpoint_bytes", "Size of the last checkpoint that this replica saved.",
		func() float64 { return float64(s.Store.State().CheckpointBytes) })
	gauge("sluice_checkpoint_dropped_buckets", "Buckets that did not fit in the last checkpoint that this replica saved.",
		func() float64 { return float64(s.Store.State().CheckpointDropped) })
	gauge("sluice_storage_size_bytes", "Size of etcd's database, or 0 while no policy needs it or it is not known.",
		func() float64 { return float64(s.StorageSize()) })
	gauge("sluice_webhook_reachable", "1 if the latest probe through the API server reached the webhook.",
		func() float64 { return number(s.Replicas.View().Reachable()) })
	gauge("sluice_certificate_expiry_timestamp_seconds", "When the serving certificate expires, or 0 while there is none.",
		func() float64 { return float64(max(0, s.CertificateExpiry().Unix())) })
	factory.NewCounterFunc(prometheus.CounterOpts{
		Name: "sluice_store_errors_total", Help: "Calls to the shared store that failed or timed out.",
	}, func() float64 { return float64(s.Store.State().Errors) })
	registry.MustRegister(newCollector(&s))

	m := &Metrics{
		decisions: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "sluice_decision_duration_seconds", Help: "Time to read a review and decide on it, without any hold.",
			Buckets: prometheus.ExponentialBuckets(25e-6, 4, 9),
		}),
		holds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "sluice_hold_duration_seconds", Help: "Time that a leaky bucket held a request, for those that it held.",
			Buckets: prometheus.ExponentialBuckets(1.0/64, 2, 11),
		}),
		reviewErrors: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_review_errors_total", Help: "Calls to the webhook that got an HTTP error, by status code.",
		}, []string{"code"}),
		faults: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_faults_total", Help: "Faults that this replica was the first to report.",
		}, []string{"reason"}),
		uncounted: factory.NewCounter(prometheus.CounterOpts{
			Name: "sluice_uncounted_writes_total", Help: "Calls to the webhook that passed unanswered, and that this replica was the first to learn of.",
		}),
	}
	for _, reason := range health.ClusterReasons() {
		m.faults.WithLabelValues(reason) // a series that starts at zero lets rate() see the first fault
	}
	return m
}

// ObserveDecision takes how long a decision took, and for how long it holds its write.
func (m *Metrics) ObserveDecision(took, hold time.Duration) {
	if m.decisions.Observe(took.Seconds()); hold > 0 {
		m.holds.Observe(hold.Seconds())
	}
}

// ObserveError counts an HTTP error of the webhook.
func (m *Metrics) ObserveError(status int) {
	m.reviewErrors.WithLabelValues(strconv.Itoa(status)).Inc()
}

// ObserveFault counts a fault that this replica was the first to publish, less what a
// previous report of it had.
func (m *Metrics) ObserveFault(f, previous *health.Fault) {
	if previous == nil {
		m.faults.WithLabelValues(f.Cause.Reason()).Inc()
		previous = &health.Fault{}
	}
	if f.Cause == health.Unanswered {
		m.uncounted.Add(float64(f.Count - previous.Count))
	}
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
