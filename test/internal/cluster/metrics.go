package cluster

import (
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metric returns the sum of the counters or gauges of a name that have the
// given label values. Where there is none, that is zero.
func (r *Replica) Metric(name string, labelValues ...string) (sum float64, err error) {
	text, err := r.Scrape()
	if err != nil {
		return 0, err
	}
	return SumOf(text, name, labelValues...)
}

// SumOf is Replica.Metric for any scrape.
func SumOf(scrape, name string, labelValues ...string) (sum float64, err error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(scrape))
	for _, m := range families[name].GetMetric() {
		if hasAll(m, labelValues) {
			sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	return sum, err
}

func hasAll(m *dto.Metric, values []string) bool {
	for _, value := range values {
		if !slices.ContainsFunc(m.GetLabel(), func(label *dto.LabelPair) bool { return label.GetValue() == value }) {
			return false
		}
	}
	return true
}
