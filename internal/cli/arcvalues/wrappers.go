package arcvalues

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/cli/manifest"
)

// This file reads the objects in which other tools keep a chart's values.

// readObject takes the object at that path of a document.
func (f *File) readObject(document manifest.Document, at string, object Values) error {
	chart := Get[string](object, "spec.chart.spec.chart") + Get[string](object, "spec.chartRef.name")
	err := f.readRelease(document, at+"spec.", chart, Get[Values](object, "spec"))
	readSource := func(at string, source Values) error {
		chart := Get[string](source, "chart") + Get[string](source, "path")
		return f.readRelease(document, at+"helm.", chart, Get[Values](source, "helm"))
	}
	for _, spec := range []string{"spec.", "spec.template.spec."} { // The latter is an ApplicationSet's.
		err = errors.Join(err, readSource(at+spec+"source.", Get[Values](object, spec+"source")))
		for i, source := range itemsOf(object, spec+"sources") {
			err = errors.Join(err, readSource(fmt.Sprintf("%s%ssources[%d].", at, spec, i), source))
		}
	}
	for i, release := range itemsOf(object, "helmCharts") {
		at := fmt.Sprintf("%shelmCharts[%d].", at, i)
		err = errors.Join(err, f.readRelease(document, at, Get[string](release, "name"), release))
	}
	for i, item := range itemsOf(object, "items") {
		err = errors.Join(err, f.readObject(document, fmt.Sprintf("%sitems[%d].", at, i), item))
	}
	return err
}

// readRelease reads the place at which a tool keeps one chart's values, and takes them if they are ARC's controller's.
func (f *File) readRelease(document manifest.Document, at, chart string, place Values) error {
	found := []part{{Document: document, values: withMode(Values{}, chart)}}
	for _, key := range []string{"values", "valuesObject", "valuesInline"} {
		values, err := f.valuesIn(place[key])
		if err != nil && isARC(chart) {
			return fmt.Errorf("in %s%s: %w", at, key, err)
		}
		found = append(found, part{Document: document, at: at + key + ".", values: values})
	}
	parameters := Values{}
	for i, parameter := range itemsOf(place, "parameters") {
		p := part{Document: document, at: fmt.Sprintf("%sparameters[%d].", at, i), values: Values{}}
		if name := Get[string](parameter, "name"); strings.ContainsAny(name, `[\`) || strings.Count(name, ".") > 20 {
			p.unread = p.at + "name"
		} else {
			Set(p.values, name, parameter["value"])
			Set(parameters, name, parameter["value"])
		}
		found = append(found, p)
	}
	f.noteAddresses(parameters)
	for _, key := range []string{"valuesFrom", "valueFiles", "valuesFile", "additionalValuesFiles"} {
		if has(place, key) {
			found = append(found, part{Document: document, unread: at + key})
		}
	}
	if isARC(chart) || slices.ContainsFunc(found, func(p part) bool { return looksLikeARCs(p.values) }) {
		for _, p := range found {
			f.add(p)
		}
	}
	return nil
}

// valuesIn takes a map, or the text of one.
func (f *File) valuesIn(field any) (Values, error) {
	text, isText := field.(string)
	if !isText {
		values, _ := field.(Values)
		return values, nil
	}
	documents, err := manifest.ReadValues(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	inner, err := Find(documents)
	if err != nil {
		return nil, err
	}
	f.addresses = append(f.addresses, inner.addresses...)
	return inner.values, nil
}

// isChartsName is true of the name or the address of a chart for ARC's controller.
func isChartsName(value any) bool {
	text, _ := value.(string)
	return isARC(path.Base(text)) && !strings.HasSuffix(text, "-charts") && !strings.ContainsAny(text, " \n")
}

// cannotRead is told only if nothing else in the file has values, since a release's companions name its chart too.
func (f *File) cannotRead(document manifest.Document, at string) {
	if f.unreadable == nil {
		f.unreadable = fmt.Errorf("line %d: %s names ARC's chart, in a form that is not read; %s",
			document.LineOf(at), at, giveValues)
	}
}

// survey looks through an object for ARC's chart, and for what selects ARC's controller.
func (f *File) survey(document manifest.Document, object Values) {
	walk(object, "", func(at string, value any) {
		if isChartsName(value) && !strings.HasSuffix(at, "namespace") && !strings.HasSuffix(at, "metadata.name") &&
			!strings.HasSuffix(at, "sourceRef.name") {
			f.cannotRead(document, at)
		}
		if strings.HasSuffix(strings.ToLower(at), "selector") && !strings.Contains(at, ".values") &&
			(slices.ContainsFunc(requirementsOf(value), namesARC) ||
				slices.ContainsFunc(requirementsOf(Values{"matchLabels": value}), namesARC)) {
			f.notes = append(f.notes, Note{Text: fmt.Sprintf("line %d: %s selects ARC's controller; for Paddock's "+
				"pods, select %s: paddock", document.LineOf(at), at, nameLabel)})
		}
	})
}

// isWrapper is true of a file without a kind, such as a helmfile, that names ARC's chart under a key which is no value.
func (f *File) isWrapper(document manifest.Document, values Values) (isOne bool) {
	for _, key := range sortedKeys(values) {
		if _, isValue := chartSchema().Properties[key]; isValue || key == "controller" || key == receiver {
			continue
		}
		walk(values[key], key, func(at string, value any) {
			if isChartsName(value) && (key == "dependencies" || strings.Contains(strings.ToLower(at), "chart")) {
				f.cannotRead(document, at)
				isOne = true
			}
		})
	}
	return isOne
}
