package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// helmsHeading is the line with which "helm get values" starts.
var helmsHeading = regexp.MustCompile(`\A(USER-SUPPLIED|COMPUTED) VALUES:`)

// ReadValues is Read for a chart's values, which need no kind. As in Helm, the last of two equal keys counts.
func ReadValues(input io.Reader) (documents []Document, _ error) {
	parts, err := readSources(input)
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		part.text = helmsHeading.ReplaceAllString(part.text, "")
		values, err := toJSON(part.text, part.line, yaml.YAMLToJSON)
		document := Document{Line: part.line + leadingLines(part.text), Flaw: part.flaw(), source: part}
		if err != nil {
			return nil, withFlaw(err, document.Flaw)
		}
		for _, value := range slices.DeleteFunc(values, func(v json.RawMessage) bool { return string(v) == "null" }) {
			if !bytes.HasPrefix(value, []byte("{")) {
				return nil, withFlaw(fmt.Errorf("line %d: this is not a set of values, such as \"replicaCount: 2\"",
					document.Line), document.Flaw)
			}
			// A key that starts with such a space parses, and its value would be lost without a word.
			if document.Flaw != nil && hasBlankInKey(value) {
				return nil, document.Flaw
			}
			document.JSON = value
			documents = append(documents, document)
		}
	}
	return documents, nil
}

func hasBlankInKey(value json.RawMessage) bool {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(value, &members) // What is no object has no keys.
	for key, member := range members {
		if strings.Contains(key, "\u00a0") || hasBlankInKey(member) {
			return true
		}
	}
	return false
}
