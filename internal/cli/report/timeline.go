package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/history"
)

const (
	// A chart has at least minColumns, so that a short history does not make a few huge bars.
	minColumns = 12
	// namedSeries is how many names a chart tells apart.
	namedSeries = 6
	others      = "others"
)

// A timeline is a history in columns of one length.
type timeline struct {
	*source
	columns []column
	length  time.Duration
}

type column struct {
	history.Span
	// watched is for how long writes were counted.
	watched time.Duration
}

func (c *column) isGap() bool { return c.watched == 0 && len(c.Flows) == 0 }

func newTimeline(from *source) *timeline {
	t, h := &timeline{source: from}, from.history
	times := slices.Clone(h.Watched)
	for _, s := range h.Spans {
		times, t.length = times.With(history.Interval{From: s.Start, To: s.Start}), max(t.length, s.Length())
	}
	if len(times) == 0 {
		return t
	}
	first, last := times[0].From, times.End()
	if !from.isLog() {
		t.length, last = max(t.length, history.Step), slices.MaxFunc([]time.Time{last, from.now.UTC()}, time.Time.Compare)
		t.length = max(t.length, history.ColumnFor(last.Sub(first)))
	}
	h.Regroup(func(*history.Span) time.Duration { return t.length })

	last = last.Truncate(t.length)
	first = slices.MinFunc([]time.Time{first.Truncate(t.length), last.Add(-(minColumns - 1) * t.length)}, time.Time.Compare)
	for start := first; !start.After(last); start = start.Add(t.length) {
		c := column{history.Span{Start: start}, h.Watched.Between(start, start.Add(t.length))}
		if len(h.Spans) > 0 && h.Spans[0].Start.Equal(start) {
			c.Span, h.Spans = h.Spans[0], h.Spans[1:]
		}
		t.columns = append(t.columns, c)
	}
	return t
}

func (t *timeline) sections() []pageSection {
	writer, resource := func(k history.Key) string { return k.Writer }, func(k history.Key) string { return k.Resource }
	namespace := func(k history.Key) string { return cmp.Or(k.Namespace, "(cluster-scoped)") }
	policy := func(k history.Key) string { return k.Policy }
	refused, flagged := func(c history.Counts) int64 { return c.Refused }, func(c history.Counts) int64 { return c.WouldRefuse }
	sections := []pageSection{
		{"etcd", []*chart{t.storageChart(), t.objectChart()}},
		{"Writes", []*chart{
			t.flowChart("Writes by writer", "writes", writer, writes), t.flowChart("Writes by namespace", "writes", namespace, writes),
			t.flowChart("Writes by resource", "writes", resource, writes),
		}},
		{"Bytes", []*chart{
			t.flowChart("Bytes stored by writer", inBytes, writer, stored), t.flowChart("Bytes stored by namespace", inBytes, namespace, stored),
			t.flowChart("Bytes stored by resource", inBytes, resource, stored),
		}},
		{"Refusals and lockouts", []*chart{
			t.flowChart("Refused, by policy", "writes", policy, refused), t.flowChart("Would be refused in mode Enforce, by policy", "writes", policy, flagged),
			t.flowChart("Over a limit in any mode, by writer", "writes", writer, history.Counts.Over), t.lockoutChart(),
		}},
	}
	if t.isLog() {
		sections[3].Charts = sections[3].Charts[1:]
		for _, c := range sections[2].Charts {
			c.Empty = "The logs have no sizes. Level RequestResponse has them."
		}
		return sections[1:]
	}
	return sections
}

func (t *timeline) flowChart(title, unit string, nameOf func(history.Key) string, figure func(history.Counts) int64) *chart {
	return t.barChart(title, unit, func(c *column, add func(string, int64)) {
		for _, f := range c.Flows {
			add(nameOf(f.Key), figure(f.Counts))
		}
	})
}

func (t *timeline) lockoutChart() *chart {
	return t.barChart("Lockouts that began, by policy", "lockouts", func(c *column, add func(string, int64)) {
		for _, l := range t.history.Lockouts {
			if l.At.Truncate(t.length).Equal(c.Start) {
				add(l.Policy, 1)
			}
		}
	})
}

// barChart stacks the names with the most, and then all others.
func (t *timeline) barChart(title, unit string, each func(c *column, add func(name string, amount int64))) *chart {
	totals := map[string]int64{}
	for i := range t.columns {
		each(&t.columns[i], func(name string, amount int64) { totals[name] += amount })
	}
	hasOthers := totals[history.Others] > 0
	maps.DeleteFunc(totals, func(name string, total int64) bool { return total == 0 || name == history.Others })
	names := largest(totals)

	c := t.newChart(title, unit, "None was seen.")
	c.Stacked, c.Summary = true, "In all"
	for _, name := range names {
		c.addSeries(display.Name(name), 0)
	}
	if hasOthers || len(totals) > len(names) {
		c.addSeries(others, 0)
		c.Series[len(names)].Colour = othersColour
	}
	for i := range t.columns {
		each(&t.columns[i], func(name string, amount int64) {
			if at := slices.Index(names, name); at >= 0 {
				c.Series[at].values[i] += float64(amount)
			} else if amount > 0 {
				c.Series[len(names)].values[i] += float64(amount)
			}
		})
	}
	return c
}

func largest(amounts map[string]int64) []string {
	names := slices.SortedFunc(maps.Keys(amounts), func(a, b string) int { return cmp.Or(cmp.Compare(amounts[b], amounts[a]), cmp.Compare(a, b)) })
	return names[:min(len(names), namedSeries)]
}

func (t *timeline) storageChart() *chart {
	c := t.newChart("The size of etcd against its quota", inBytes, "There is no reading of etcd. Sluice reads it only for a storage guard.")
	for i, col := range t.columns {
		if s := col.Storage; s != nil {
			if c.Series == nil {
				c.addSeries("in use, as estimated", math.NaN())
				c.addSeries("the file", math.NaN())
				c.addSeries("the quota", math.NaN())
				c.Series[2].Colour = limitColour
			}
			c.Series[0].values[i], c.Series[1].values[i], c.Series[2].values[i] = float64(s.Used), float64(s.Size), float64(s.Quota)
		}
	}
	return c
}

// objectChart has a resource in a column only if it was among the largest then.
func (t *timeline) objectChart() *chart {
	sizes := map[string]int64{}
	each := func(visit func(column int, r history.Resource)) {
		for i, col := range t.columns {
			for j := 0; col.Storage != nil && j < len(col.Storage.Resources); j++ {
				visit(i, col.Storage.Resources[j])
			}
		}
	}
	each(func(_ int, r history.Resource) { sizes[r.Name] = max(sizes[r.Name], r.Bytes) })
	c, names := t.newChart("Objects of the largest resources", "objects", "No reading of etcd has a count of objects."), largest(sizes)
	for _, name := range names {
		c.addSeries(display.Name(name), math.NaN())
	}
	each(func(column int, r history.Resource) {
		if at := slices.Index(names, r.Name); at >= 0 {
			c.Series[at].values[column] = float64(r.Objects)
		}
	})
	return c
}
