package cluster

import (
	"fmt"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Metric returns the sum of the counters or gauges of a name that have the
// given label values. Where there is none, that is zero. With no label values a missing
// metric is an error, so that a check for zero cannot pass on a wrong name.
func (r *Replica) Metric(name string, labelValues ...string) (sum float64, err error) {
	text, err := r.Scrape()
	if err != nil {
		return 0, err
	}
	return SumOf(text, name, labelValues...)
}

// SumOf is Replica.Metric for any scrape.
func SumOf(scrape, name string, labelValues ...string) (sum float64, err error) {
	families, err := parse(linesOf(scrape, name))
	if err == nil && families[name] == nil && len(labelValues) == 0 {
		return 0, fmt.Errorf("there is no metric %s", name)
	}
	for _, m := range families[name].GetMetric() {
		if hasAll(m, labelValues) {
			sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	return sum, err
}

// MetricShapes describes Sluice's own metrics without their values: one entry for
// each metric's type, and one for each of its labels.
func (r *Replica) MetricShapes() ([]string, error) {
	text, err := r.Scrape()
	if err != nil {
		return nil, err
	}
	families, err := parse(text)
	shapes := sets.New[string]()
	for name, family := range families {
		if !strings.HasPrefix(name, "sluice_") {
			continue
		}
		shapes.Insert(name + " is a " + family.GetType().String())
		for _, m := range family.GetMetric() {
			for _, label := range m.GetLabel() {
				shapes.Insert(name + " has the label " + label.GetName())
			}
		}
	}
	return sets.List(shapes), err
}

// linesOf leaves out the other metrics, because parsing all of an API server's takes seconds under the race detector.
func linesOf(scrape, name string) string {
	var kept strings.Builder
	for line := range strings.Lines(scrape) {
		if strings.HasPrefix(strings.TrimPrefix(line, "# TYPE "), name) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func parse(scrape string) (map[string]*dto.MetricFamily, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(strings.NewReader(scrape))
}

func hasAll(m *dto.Metric, values []string) bool {
	for _, value := range values {
		if !slices.ContainsFunc(m.GetLabel(), func(label *dto.LabelPair) bool { return label.GetValue() == value }) {
			return false
		}
	}
	return true
}
