// Package metrics exposes Sluice's state to Prometheus. No label holds the name
// of a user or an object, so clients cannot add series.
package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"sluice.dev/sluice/internal/admission"
	"sluice.dev/sluice/internal/policy"
	"sluice.dev/sluice/internal/server/faults"
	"sluice.dev/sluice/internal/server/readiness"
	"sluice.dev/sluice/internal/server/tally"
)

// Sources are read at each scrape.
type Sources struct {
	Tally       *tally.Tally
	Readiness   *readiness.Board
	Journal     *faults.Journal
	Store       func() Store
	Shut        func(*policy.Policy) int
	StorageSize func() (bytes int64, known bool)
	Uncounted   func() int64
	Reachable   func() bool

	// CertificateExpiry returns the zero time while there is no certificate.
	CertificateExpiry func() time.Time
}

// A Store is the state of wherever the counts are kept.
type Store struct {
	Buckets int
	// These are of a shared store.
	Down, MayEvict bool
	Errors         int64
	// These are of the last checkpoint.
	CheckpointBytes, CheckpointDropped int64
}

// Metrics takes the webhook's observations.
type Metrics struct {
	tally     *tally.Tally
	decisions prometheus.Histogram
	holds     prometheus.Histogram
	faults    *prometheus.CounterVec
}

// Register adds every metric to a registry.
func Register(registry prometheus.Registerer, s Sources) *Metrics {
	factory := promauto.With(registry)
	gauge := func(name, help string, value func() float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	gauge("sluice_buckets", "Buckets in this replica's memory.",
		func() float64 { return float64(s.Store().Buckets) })
	gauge("sluice_store_fallback", "1 while the shared store is unavailable and this replica counts in its own memory.",
		func() float64 { return number(s.Store().Down) })
	gauge("sluice_store_may_evict", "1 if the shared store has a maxmemory-policy that can drop counts.",
		func() float64 { return number(s.Store().MayEvict) })
	gauge("sluice_checkpoint_bytes", "Size of the last checkpoint that this replica saved.",
		func() float64 { return float64(s.Store().CheckpointBytes) })
	gauge("sluice_checkpoint_dropped_buckets", "Buckets that did not fit in the last checkpoint that this replica saved.",
		func() float64 { return float64(s.Store().CheckpointDropped) })
	gauge("sluice_storage_size_bytes", "Size of etcd's database, or 0 while no policy needs it or it is not known.",
		func() float64 { size, _ := s.StorageSize(); return float64(size) })
	gauge("sluice_webhook_reachable", "1 if the latest probe through the API server reached the webhook.",
		func() float64 { return number(s.Reachable()) })
	gauge("sluice_certificate_expiry_timestamp_seconds", "When the serving certificate expires, or 0 while there is none.",
		func() float64 { return float64(max(0, s.CertificateExpiry().Unix())) })
	factory.NewCounterFunc(prometheus.CounterOpts{
		Name: "sluice_store_errors_total", Help: "Calls to the shared store that failed or timed out.",
	}, func() float64 { return float64(s.Store().Errors) })
	factory.NewCounterFunc(prometheus.CounterOpts{
		Name: "sluice_uncounted_writes_total", Help: "Calls to the webhook that passed unanswered, and that this replica was the first to learn of.",
	}, func() float64 { return float64(s.Uncounted()) })
	registry.MustRegister(newPolicyCollector(&s), newFaultCollector(s.Journal))

	return &Metrics{
		tally: s.Tally,
		decisions: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "sluice_decision_duration_seconds", Help: "Time to read a review and decide on it, without any hold.",
			Buckets: prometheus.ExponentialBuckets(25e-6, 4, 9),
		}),
		holds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "sluice_hold_duration_seconds", Help: "Time that a leaky bucket held a request, for those that it held.",
			Buckets: prometheus.ExponentialBuckets(1.0/64, 2, 11),
		}),
		faults: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_review_errors_total", Help: "Calls to the webhook that got an HTTP error, by status code.",
		}, []string{"code"}),
	}
}

// Observe counts a decision.
func (m *Metrics) Observe(d *admission.Decision, took time.Duration) {
	m.tally.Observe(d)
	m.decisions.Observe(took.Seconds())
	if d.Hold > 0 {
		m.holds.Observe(d.Hold.Seconds())
	}
}

// ObserveFault counts an HTTP error.
func (m *Metrics) ObserveFault(status int) { m.faults.WithLabelValues(strconv.Itoa(status)).Inc() }

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
