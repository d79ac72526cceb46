package web

import (
	"fmt"
	"math"
	"regexp"

	"github.com/go-analyze/charts"
)

// The library writes its colours into style attributes, which know no theme and which the pages' policy forbids.
// So each ink is a numbered shade of blue, which becomes a class that the style sheet paints.
const (
	inkText = iota + 1
	inkLine
	inkFirstSeries
	inkSecondSeries
)

var inlineStyle = regexp.MustCompile(`style="(?:[^"]*rgb\(0,0,(\d)\))?[^"]*"`)

// svg is markup that holds no user's text, and so is not escaped.
type svg string

func ink(number uint8) charts.Color { return charts.Color{B: number, A: 255} }

// barChart stacks one or two series, and is empty if all values are zero. The labels must not be users' text.
func barChart(labels []string, unit string, series ...[]float64) (svg, error) {
	highest := 0.0
	for i := range labels {
		stack := 0.0
		for _, values := range series {
			stack += values[i]
		}
		highest = max(highest, stack)
	}
	if highest == 0 {
		return "", nil
	}
	// It is drawn at three times its size, since the library counts in whole pixels, and 91 bars would get none.
	const scale = 3
	font, step := charts.FontStyle{FontSize: 10 * scale}, roundStep(highest/4)
	steps := math.Ceil(highest / step)
	option := charts.NewBarChartOptionWithData(series)
	option.Theme = charts.MakeTheme(charts.ThemeOption{
		TextColor: ink(inkText), AxisStrokeColor: ink(inkLine), AxisSplitLineColor: ink(inkLine),
		SeriesColors: []charts.Color{ink(inkFirstSeries), ink(inkSecondSeries)},
	})
	option.StackSeries, option.BarSize = new(true), 0.7
	option.Padding = charts.NewBox(0, 12*scale, 12*scale, 6*scale)
	option.CategoryAxis = charts.CategoryAxisOption{
		Labels: thinned(labels), LabelCount: len(labels), LabelFontStyle: font,
	}
	option.ValueAxis = []charts.ValueAxisOption{{
		Min: new(0.0), Max: new(steps * step), LabelCount: int(steps) + 1, LabelFontStyle: font,
		ValueFormatter: func(value float64) string { return charts.FormatValueHumanizeShort(value, 6, false) + unit },
	}}
	painter := charts.NewPainter(
		charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 500 * scale, Height: 190 * scale})
	if err := painter.BarChart(option); err != nil {
		return "", fmt.Errorf("draw a chart: %w", err)
	}
	drawn, err := painter.Bytes()
	return svg(inlineStyle.ReplaceAll(drawn, []byte(`class="ink$1"`))), err
}

// thinned keeps labels at even steps, away from the ends. The library would move others off their bars.
func thinned(labels []string) []string {
	const mostLabels = 9
	kept, step := make([]string, len(labels)), (len(labels)+mostLabels-1)/mostLabels
	for i := step / 2; i < len(labels)-step/2; i += step {
		kept[i] = labels[i]
	}
	return kept
}

// roundStep is the next of 1, 2, 5, 10 and so on, in either direction, that is at least that large.
func roundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}
