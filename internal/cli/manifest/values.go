package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

// helmsHeading is the line with which "helm get values" starts.
var helmsHeading = regexp.MustCompile(`\A(USER-SUPPLIED|COMPUTED) VALUES:`)

// ReadValues is Read for a chart's values, which need no kind. As in Helm, the last of two equal keys counts.
func ReadValues(input io.Reader) ([]Document, error) { return readEach(input, source.values) }

func (s source) values() (documents []Document, _ error) {
	s = newSource(helmsHeading.ReplaceAllString(s.text, ""), s.line)
	document := s.document()
	values, err := toJSON(s.text, s.line, yaml.YAMLToJSON)
	if err != nil {
		return nil, withFlaw(err, document.Flaw)
	}
	for _, value := range values {
		switch {
		case string(value) == "null":
		case !bytes.HasPrefix(value, []byte("{")):
			return nil, withFlaw(fmt.Errorf("line %d: this is not a set of values, such as \"replicaCount: 2\"",
				document.Line), document.Flaw)
		// A key that starts with such a space parses, and its value would be lost without a word.
		case document.Flaw != nil && hasBlankInKey(value):
			return nil, document.Flaw
		default:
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
