package web

import (
	"fmt"
	"html/template"
	"regexp"
	"slices"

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

func ink(number uint8) charts.Color { return charts.Color{B: number, A: 255} }

// barChart stacks one or two series, and is empty if all values are zero. The labels must not be users' text.
func barChart(labels []string, unit string, series ...[]float64) (template.HTML, error) {
	if slices.Max(slices.Concat(series...)) <= 0 {
		return "", nil
	}
	font := charts.FontStyle{FontSize: 10}
	option := charts.NewBarChartOptionWithData(series)
	option.Theme = charts.MakeTheme(charts.ThemeOption{
		TextColor: ink(inkText), AxisStrokeColor: ink(inkLine), AxisSplitLineColor: ink(inkLine),
		SeriesColors: []charts.Color{ink(inkFirstSeries), ink(inkSecondSeries)},
	})
	option.StackSeries, option.BarSize, option.Padding = new(true), 0.7, charts.NewBox(2, 12, 12, 2)
	option.CategoryAxis = charts.CategoryAxisOption{Labels: thinned(labels), LabelCount: len(labels), LabelFontStyle: font}
	option.ValueAxis = []charts.ValueAxisOption{{
		Min: new(0.0), LabelFontStyle: font, PreferNiceIntervals: new(true),
		ValueFormatter: func(value float64) string { return charts.FormatValueHumanizeShort(value, 5, false) + unit },
	}}
	painter := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 500, Height: 190})
	if err := painter.BarChart(option); err != nil {
		return "", fmt.Errorf("draw a chart: %w", err)
	}
	svg, err := painter.Bytes()
	return template.HTML(inlineStyle.ReplaceAll(svg, []byte(`class="ink$1"`))), err
}

// thinned blanks labels at even steps. The library would leave them out unevenly, and move the rest off their bars.
func thinned(labels []string) []string {
	const mostLabels = 9
	kept, step := make([]string, len(labels)), (len(labels)+mostLabels-1)/mostLabels
	for i := step / 2; i < len(labels)-step/2; i += step { // It would also push those at the ends inwards.
		kept[i] = labels[i]
	}
	return kept
}
