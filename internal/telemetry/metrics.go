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

	"sluice.dev/sluice/internal/health"
)

// Metrics takes the observations that have no other home.
type Metrics struct {
	decisions, holds     prometheus.Histogram
	reviewErrors, faults *prometheus.CounterVec
	uncounted            prometheus.Counter
}

// Register adds every metric to a registry.
func Register(registry prometheus.Registerer, s Sources) *Metrics {
	registry.MustRegister(prometheus.CollectorFunc(s.collect))
	factory := promauto.With(registry)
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
