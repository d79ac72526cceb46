package arcvalues

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/cli/manifest"
)

// File is the values for ARC's charts that a file holds.
type File struct {
	values Values
	// notes name what the file only refers to, or holds beside the values.
	notes []Note
	// addresses are those that teams' values name.
	addresses []*url.URL
	// origins has the last part that sets each path.
	origins map[string]*part
	// hasChart is true once values have been found, even empty ones.
	hasChart bool
	// unreadable tells of the first place that names ARC's chart in a form that is not read.
	unreadable error
}

// part is a document, and the path at which it has values.
type part struct {
	manifest.Document
	at     string
	values Values
	// unread is the path of values that are kept elsewhere, or in a form that is not read.
	unread string
}

const giveValues = `to convert all of a release's values, give the output of "helm get values"`

// Find takes plain values, the output of "helm get values", a parent chart's values, a Flux HelmRelease, an Argo CD
// Application and a kustomization. Later documents are laid over earlier ones.
func Find(documents []manifest.Document) (*File, error) {
	f := &File{values: Values{}, origins: map[string]*part{}}
	for _, document := range documents {
		if err := f.read(document); err != nil {
			return nil, fmt.Errorf("line %d: %w", document.Line, err)
		}
	}
	if !f.hasChart && f.unreadable != nil {
		return nil, f.unreadable
	}
	return f, nil
}

// Convert is the function of that name for all that the file has. The notes are in the file's order.
func (f *File) Convert() Result {
	if len(f.values) == 0 {
		f.notes = append(f.notes,
			Note{Text: "there are no values for ARC's controller here, so its defaults are converted"})
	}
	result := Convert(f.values)
	result.allowHosts(f.addresses)
	result.Notes = slices.Concat(f.notes, result.Notes)
	for i := range result.Notes {
		result.Notes[i].Line = f.lineOf(result.Notes[i].Path)
	}
	slices.SortStableFunc(result.Notes, func(a, b Note) int { return cmp.Compare(a.Line, b.Line) })
	return result
}

// lineOf is the line of a value, or of the nearest that holds it. It is zero if the file has none.
func (f *File) lineOf(path string) int {
	for holder := path; holder != ""; holder = holder[:max(strings.LastIndexAny(holder, ".["), 0)] {
		if p := f.origins[holder]; p != nil {
			return p.LineOf(p.at + path)
		}
	}
	return 0
}

func (f *File) add(p part) {
	if f.hasChart = true; p.unread != "" {
		f.notes = append(f.notes,
			Note{Text: fmt.Sprintf("line %d: %s is not read; %s", p.LineOf(p.unread), p.unread, giveValues)})
	}
	walk(p.values, "", func(path string, _ any) { f.origins[path] = &p })
	Merge(f.values, Clone(p.values))
}

func (f *File) read(document manifest.Document) error {
	values, err := decode(document.JSON)
	if err != nil {
		return err
	}
	f.noteAddresses(values)
	if has(values, "apiVersion") && has(values, "kind") || has(values, "helmCharts") {
		f.survey(document, values)
		return f.readObject(document, "", values)
	}
	var found []part
	for _, key := range sortedKeys(values) {
		own, _ := values[key].(Values)
		if _, isValue := chartSchema().Properties[key]; own != nil && (isARC(key) || !isValue && looksLikeARCs(own)) {
			found = append(found, part{Document: document, at: key + ".", values: withMode(own, key)})
		}
	}
	if len(found) == 0 && !f.isWrapper(document, values) {
		found = []part{{Document: document, values: values}}
	}
	for _, p := range found {
		f.add(p)
	}
	return nil
}

func (f *File) noteAddresses(values Values) {
	walk(values, "", func(_ string, value any) {
		members, _ := value.(Values)
		f.addresses = append(f.addresses, addressesIn(members)...)
	})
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

func withMode(values Values, chart string) Values {
	if strings.Contains(chart, scaleSetChart) {
		Set(values, "scaleSets.enabled", true)
	}
	return values
}
