package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"sluice.dev/sluice/internal/server/faults"
)

// A faultCollector reads the journal at the time of a scrape.
type faultCollector struct {
	journal         *faults.Journal
	shown, episodes *prometheus.Desc
}

func newFaultCollector(journal *faults.Journal) *faultCollector {
	return &faultCollector{
		journal: journal,
		shown: prometheus.NewDesc("sluice_fault",
			"1 while a fault makes the count inexact, and for five minutes after.", []string{"reason"}, nil),
		episodes: prometheus.NewDesc("sluice_faults_total",
			"Faults that this replica was the first to report.", []string{"reason"}, nil),
	}
}

func (c *faultCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- c.shown
	descs <- c.episodes
}

func (c *faultCollector) Collect(metrics chan<- prometheus.Metric) {
	current := c.journal.Current()
	for _, reason := range faults.Reasons() {
		shown := slices.ContainsFunc(current, func(f faults.Fault) bool { return f.Reason == reason })
		metrics <- prometheus.MustNewConstMetric(c.shown, prometheus.GaugeValue, number(shown), reason)
		metrics <- prometheus.MustNewConstMetric(c.episodes, prometheus.CounterValue, float64(c.journal.Episodes(reason)), reason)
	}
}
