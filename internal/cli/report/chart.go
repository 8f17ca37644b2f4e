package report

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"time"

	"github.com/go-analyze/charts"

	"sluice.dev/sluice/internal/display"
)

// inBytes is the unit of a chart whose axis is in KiB, MiB or GiB.
const inBytes = "bytes"

// These can be told apart on white and on black.
const othersColour, limitColour = "#8d939b", "#e15759"

func palette() []string {
	return []string{"#3d85c6", "#f28e2b", "#4fa661", "#b07aa1", "#e0bb2f", "#4fbcc4"}
}

// A chart has a value of each series in each column. One that is not known is NaN.
type chart struct {
	Title string
	// Empty is shown in place of a chart that has no series.
	Empty string
	// Stacked charts have bars of sums. The others have lines of readings.
	Stacked bool
	Series  []*series
	// Summary is the title of the legend's figures.
	Summary string

	// draw sets these. Wide and Narrow are the same picture for two widths of the page.
	Unit         string
	Wide, Narrow template.HTML
	Rows         [][]string
	HasGaps      bool

	unit string
	*timeline
}

type series struct {
	Name, Colour, Summary string
	values                []float64
}

func (t *timeline) newChart(title, unit, empty string) *chart {
	return &chart{Title: title, Empty: empty, Summary: "At most", unit: unit, timeline: t}
}

func (c *chart) addSeries(name string, initial float64) {
	colours := palette()
	c.Series = append(c.Series, &series{Name: name, Colour: colours[len(c.Series)%len(colours)], values: slices.Repeat([]float64{initial}, len(c.columns))})
}

func (c *chart) format(value float64) string {
	switch {
	case math.IsNaN(value):
		return "no data"
	case c.unit == inBytes:
		return display.Size(int64(value))
	}
	return display.Count(int64(value))
}

func (c *chart) draw() (err error) {
	if len(c.Series) == 0 {
		return nil
	}
	highest := c.tabulate()
	scale := 1.0
	if c.Unit = c.unit; c.unit == inBytes {
		for _, c.Unit = range []string{"KiB", "MiB", "GiB"} {
			if scale *= 1024; highest < 2048*scale {
				break
			}
		}
	}
	if c.Stacked {
		c.Unit += " in " + display.Duration(c.length)
	} else {
		c.Unit += ", at the fullest reading in " + display.Duration(c.length)
	}
	if c.Wide, err = c.picture(880, 220, 6, scale, highest); err == nil {
		c.Narrow, err = c.picture(340, 190, 3, scale, highest)
	}
	return err
}

// tabulate makes the table and the legend's figures, and returns the height of the highest column.
func (c *chart) tabulate() (highest float64) {
	summaries := make([]float64, len(c.Series))
	for i := range c.columns {
		col, height := &c.columns[i], 0.0
		row := []string{col.Start.Format(c.layout(time.DateTime, stampLayout))}
		if isPartial := col.watched < c.length*9/10; isPartial && !col.isGap() && c.Stacked {
			row[0] += " (only " + display.Duration(col.watched.Round(time.Second)) + ")"
		}
		for j, s := range c.Series {
			if col.isGap() {
				s.values[i], c.HasGaps = math.NaN(), true
			}
			switch value := s.values[i]; {
			case math.IsNaN(value):
			case c.Stacked:
				height, summaries[j] = height+value, summaries[j]+value
			default:
				height, summaries[j] = max(height, value), max(summaries[j], value)
			}
			row = append(row, c.format(s.values[i]))
		}
		c.Rows, highest = append(c.Rows, row), max(highest, height)
	}
	for j, s := range c.Series {
		s.Summary = c.format(summaries[j])
	}
	return highest
}

func (c *chart) layout(withSeconds, without string) string {
	if c.length < time.Minute {
		return withSeconds
	}
	return without
}

// picture is safe to put into the page, because its only texts are numbers and times.
func (c *chart) picture(width, height, labels int, scale, highest float64) (template.HTML, error) {
	// The library works in whole pixels, so narrow bars would vanish if it did not draw larger than the page shows.
	const ticks, zoom = 4, 4
	top, font := scale*ticks*roundUp(highest/scale/ticks), charts.FontStyle{FontSize: 9 * zoom}
	grey := charts.Color{R: 128, G: 128, B: 128, A: 255}
	theme := charts.ThemeOption{BackgroundColor: charts.ColorTransparent, TextColor: grey, AxisStrokeColor: grey, AxisSplitLineColor: grey.WithAlpha(60)}
	var values [][]float64
	for _, s := range c.Series {
		drawn := slices.Clone(s.values)
		for i, value := range drawn {
			if math.IsNaN(value) || value == 0 && c.Stacked {
				drawn[i] = charts.GetNullValue()
			}
		}
		values, theme.SeriesColors = append(values, drawn), append(theme.SeriesColors, charts.ParseColor(s.Colour))
	}

	layout := c.layout(time.TimeOnly, "15:04")
	if time.Duration(len(c.columns))*c.length > 24*time.Hour {
		layout, labels = "Jan 2 15:04", labels-1
	}
	if len(c.columns) == minColumns && width > minColumns*(8*len(layout)+20) { // there is room for all
		labels = minColumns
	}
	across, gaps := charts.CategoryAxisOption{LabelCount: labels, LabelFontStyle: font, LabelOffset: charts.OffsetInt{Top: 2 * zoom}}, make([]float64, len(c.columns))
	for i := range c.columns {
		if across.Labels, gaps[i] = append(across.Labels, c.columns[i].Start.Format(layout)), charts.GetNullValue(); c.columns[i].isGap() {
			gaps[i] = top
		}
	}
	up := []charts.ValueAxisOption{{Min: new(0.0), Max: &top, LabelCount: ticks + 1, LabelFontStyle: font, LabelOffset: charts.OffsetInt{Left: -2 * zoom}, ValueFormatter: func(v float64) string {
		return display.Count(int64(math.Round(v / scale)))
	}}}

	painter, padding := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: zoom * width, Height: zoom * height}), charts.NewBox(2*zoom, 10*zoom, 10*zoom, 4*zoom)
	var err error
	if c.Stacked {
		theme.SeriesColors = append(theme.SeriesColors, grey.WithAlpha(40))
		err = painter.BarChart(charts.BarChartOption{
			Theme: charts.MakeTheme(theme), Padding: padding, SeriesList: charts.NewSeriesListBar(append(values, gaps)),
			StackSeries: new(true), BarSize: 0.85, CategoryAxis: across, ValueAxis: up,
		})
	} else {
		err = painter.LineChart(charts.LineChartOption{
			Theme: charts.MakeTheme(theme), Padding: padding, SeriesList: charts.NewSeriesListLine(values),
			Symbol: charts.Symbol{Shape: charts.SymbolDot, Size: 2 * zoom}, XAxis: across, YAxis: up,
		})
	}
	if err != nil {
		return "", fmt.Errorf("drawing %q: %w", c.Title, err)
	}
	svg, err := painter.Bytes()
	return template.HTML(svg), err
}

// roundUp returns a whole number that is easy to read on an axis.
func roundUp(value float64) float64 {
	magnitude := math.Pow(10, math.Floor(math.Log10(max(1, value))))
	if magnitude == 1 {
		return math.Ceil(max(1, value))
	}
	return math.Ceil(2*value/magnitude) * magnitude / 2
}
