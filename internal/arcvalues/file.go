package arcvalues

import (
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/manifest"
)

// File is the values for ARC's charts that a file holds.
type File struct {
	Values Values
	parts  []part
}

// part is a document, and the path at which it has values.
type part struct {
	manifest.Document
	at     string
	values Values
}

// Find takes plain values, the output of "helm get values", a parent chart's values,
// a Flux HelmRelease and an Argo CD Application. Later documents are laid over earlier ones.
func Find(documents []manifest.Document) (File, error) {
	file := File{Values: Values{}}
	for _, document := range documents {
		found, err := findIn(document)
		if err != nil {
			return file, fmt.Errorf("line %d: %w", document.Line, err)
		}
		for _, p := range found {
			file.parts = append(file.parts, p)
			Merge(file.Values, Clone(p.values))
		}
	}
	return file, nil
}

// LineOf is the line of a value, or of the nearest that holds it. It is zero if the file has none.
func (f File) LineOf(path string) (line int) {
	plain, _, _ := strings.Cut(path, "[")
	top, _, _ := strings.Cut(plain, ".")
	for _, p := range f.parts {
		if _, isThere := p.values[top]; has(p.values, plain) || isThere && line == 0 {
			line = p.LineOf(p.at + path)
		}
	}
	return line
}

func findIn(document manifest.Document) (found []part, _ error) {
	values, err := decode(document.JSON)
	if err != nil {
		return nil, err
	}
	delete(values, "USER-SUPPLIED VALUES")
	delete(values, "COMPUTED VALUES")
	if has(values, "apiVersion") && has(values, "kind") {
		return findInObject(document, values)
	}
	for _, chart := range []string{legacyChart, scaleSetChart} {
		if own := Get[Values](values, chart); own != nil {
			found = append(found, part{document, chart + ".", withMode(own, chart)})
		}
	}
	if len(found) == 0 {
		found = []part{{document, "", values}}
	}
	return found, nil
}

func findInObject(document manifest.Document, object Values) (found []part, _ error) {
	places := map[string]Values{"spec.": Get[Values](object, "spec")}
	places["spec.source.helm."] = Get[Values](object, "spec.source.helm")
	chart := Get[string](object, "spec.chart.spec.chart") + Get[string](object, "spec.chartRef.name") +
		Get[string](object, "spec.source.chart")
	for i, source := range itemsOf(object, "spec.sources") {
		if name := Get[string](source, "chart"); name != "" && chart == "" {
			chart, places[fmt.Sprintf("spec.sources[%d].helm.", i)] = name, Get[Values](source, "helm")
		}
	}
	if !strings.Contains(chart, legacyChart) && !strings.Contains(chart, scaleSetChart) {
		return nil, nil
	}
	found = []part{{document, "", withMode(Values{}, chart)}}
	for _, key := range []string{"values", "valuesObject"} {
		for at, place := range places {
			values, err := valuesIn(place[key])
			if err != nil {
				return nil, fmt.Errorf("in %s%s: %w", at, key, err)
			}
			found = append(found, part{document, at + key + ".", values})
		}
	}
	return found, nil
}

// valuesIn takes a map, or the text of one.
func valuesIn(field any) (Values, error) {
	text, isText := field.(string)
	if !isText {
		values, _ := field.(Values)
		return values, nil
	}
	documents, err := manifest.ReadValues(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	file, err := Find(documents)
	return file.Values, err
}

func withMode(values Values, chart string) Values {
	if strings.Contains(chart, scaleSetChart) {
		Set(values, "scaleSets.enabled", true)
	}
	return values
}
