package arcvalues

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/manifest"
)

// File is the values for ARC's charts that a file holds.
type File struct {
	Values Values
	// Notes name what the file only refers to.
	Notes []Note
	parts []part
}

// part is a document, and the path at which it has values.
type part struct {
	manifest.Document
	at     string
	values Values
	// unread is the path of values that are kept elsewhere, or in a form that is not read.
	unread string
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
			if p.unread != "" {
				file.Notes = append(file.Notes, Note{Text: fmt.Sprintf("line %d: %s is not read; to convert all of "+
					`a release's values, give the output of "helm get values"`, p.LineOf(p.unread), p.unread)})
			}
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
		if _, isThere := p.values[top]; has(p.values, plain) || p.values[plain] != nil || isThere && line == 0 {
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
	if has(values, "apiVersion") && has(values, "kind") {
		return findInObject(document, values)
	}
	for _, key := range sortedKeys(values) {
		own, _ := values[key].(Values)
		if _, isValue := chartSchema().Properties[key]; own != nil && (isARC(key) || !isValue && looksLikeARCs(own)) {
			found = append(found, part{Document: document, at: key + ".", values: withMode(own, key)})
		}
	}
	if len(found) == 0 {
		found = []part{{Document: document, values: values}}
	}
	return found, nil
}

func isARC(chart string) bool {
	return strings.Contains(chart, legacyChart) || strings.Contains(chart, scaleSetChart)
}

// looksLikeARCs finds a chart that has an alias, by the settings that hardly any other has.
func looksLikeARCs(values Values) bool {
	return slices.ContainsFunc([]string{
		"authSecret", "githubWebhookServer", "githubEnterpriseServerURL", "image.actionsRunnerRepositoryAndTag",
		"flags.logLevel", "flags.updateStrategy", "flags.watchSingleNamespace",
	}, func(path string) bool { return has(values, path) })
}

func findInObject(document manifest.Document, object Values) (found []part, _ error) {
	chart := Get[string](object, "spec.chart.spec.chart") + Get[string](object, "spec.chartRef.name")
	found, err := findAt(document, "spec.", chart, Get[Values](object, "spec"))
	sources := map[string]Values{"spec.source.": Get[Values](object, "spec.source")}
	for i, source := range itemsOf(object, "spec.sources") {
		sources[fmt.Sprintf("spec.sources[%d].", i)] = source
	}
	for _, at := range slices.Sorted(maps.Keys(sources)) {
		chart := Get[string](sources[at], "chart") + Get[string](sources[at], "path")
		more, failure := findAt(document, at+"helm.", chart, Get[Values](sources[at], "helm"))
		found, err = append(found, more...), errors.Join(err, failure)
	}
	return found, err
}

// findAt reads the place at which Flux or Argo CD keeps one chart's values, if those are ARC's.
func findAt(document manifest.Document, at, chart string, place Values) ([]part, error) {
	found := []part{{Document: document, values: withMode(Values{}, chart)}}
	for _, key := range []string{"values", "valuesObject"} {
		values, err := valuesIn(place[key])
		if err != nil && isARC(chart) {
			return nil, fmt.Errorf("in %s%s: %w", at, key, err)
		}
		found = append(found, part{Document: document, at: at + key + ".", values: values})
	}
	for i, parameter := range itemsOf(place, "parameters") {
		p := part{Document: document, at: fmt.Sprintf("%sparameters[%d].", at, i), values: Values{}}
		if name := Get[string](parameter, "name"); strings.ContainsAny(name, `[\`) {
			p.unread = p.at + "name"
		} else {
			Set(p.values, name, parameter["value"])
		}
		found = append(found, p)
	}
	for _, key := range []string{"valuesFrom", "valueFiles"} {
		if has(place, key) {
			found = append(found, part{Document: document, unread: at + key})
		}
	}
	if !isARC(chart) && !slices.ContainsFunc(found, func(p part) bool { return looksLikeARCs(p.values) }) {
		return nil, nil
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
