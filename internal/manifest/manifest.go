// Package manifest reads Kubernetes objects from files as people save them.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

const maxSize = 64 << 20

// Document is one object of a file.
type Document struct {
	metav1.TypeMeta
	// Line is where the object, or the list that holds it, starts.
	Line int
	// JSON is the object without its status, which the API server ignores too.
	JSON []byte
	// Flaw, if not nil, is the likely cause should the object not fit its type.
	Flaw error
}

// Read takes YAML or JSON, in UTF-8 or with a byte order mark UTF-16, and opens any lists. An error names its line.
func Read(input io.Reader) ([]Document, error) {
	decoded := transform.NewReader(input, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(decoded, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("is over %d MiB; split it", maxSize>>20)
	}
	// Files that were joined with cat have a mark at the start of each part.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	text = strings.ReplaceAll(text, "\n\ufeff", "\n")

	var documents []Document
	line := 1
	for _, part := range split(text) {
		found, err := readPart(part, line)
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
		line += strings.Count(part, "\n")
	}
	return documents, nil
}

// readPart reads what stands between two separators.
func readPart(part string, line int) (documents []Document, _ error) {
	values, err := toJSON(part, line)
	for i := 0; i < len(values) && err == nil; i++ {
		documents, err = appendObjects(documents, values[i], line+leadingLines(part))
	}
	var flaw error
	if !json.Valid([]byte(part)) { // JSON may be indented with tabs.
		flaw = findFlaw(part, line)
	}
	if err != nil {
		return nil, withFlaw(err, flaw)
	}
	for i := range documents {
		documents[i].Flaw = flaw
	}
	return documents, nil
}

var (
	separator = regexp.MustCompile(`(?m)^(---|\.\.\.)([ \t]|$)`)
	preamble  = regexp.MustCompile(`^([ \t]*(#.*|%YAML.*)?\n)*`)
	yamlLine  = regexp.MustCompile(`line (\d+)`)
)

func split(text string) []string { return separator.Split(text, -1) }

func leadingLines(part string) int { return strings.Count(preamble.FindString(part), "\n") }

// toJSON converts one YAML document, or a run of JSON values, that starts on the given line.
func toJSON(part string, line int) ([]json.RawMessage, error) {
	body := part[len(preamble.FindString(part)):]
	line += leadingLines(part)
	var jsonErr error
	if trimmed := strings.TrimSpace(body); strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[") {
		var values []json.RawMessage
		if values, jsonErr = readJSON(body, line); jsonErr == nil {
			return values, nil
		}
	}
	value, err := yaml.YAMLToJSONStrict([]byte(body))
	switch {
	case err == nil:
		return []json.RawMessage{value}, nil
	case jsonErr != nil:
		return nil, jsonErr
	case !yamlLine.MatchString(err.Error()):
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	// Parsed again behind blank lines, the error counts from the top of the file.
	_, err = yaml.YAMLToJSONStrict([]byte(strings.Repeat("\n", line-1) + body))
	return nil, errors.New(strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
}

func readJSON(body string, line int) (values []json.RawMessage, err error) {
	for decoder := json.NewDecoder(strings.NewReader(body)); ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			offset := len(body)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				offset = min(int(syntax.Offset), offset)
			}
			return nil, fmt.Errorf("line %d: %w", line+strings.Count(body[:offset], "\n"), err)
		}
		values = append(values, value)
	}
}

func appendObjects(documents []Document, value json.RawMessage, line int) ([]Document, error) {
	if bytes.Equal(value, []byte("null")) {
		return documents, nil
	}
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		var fields map[string]json.RawMessage
		document := Document{Line: line}
		if json.Unmarshal(value, &fields) != nil ||
			kjson.UnmarshalCaseSensitivePreserveInts(value, &document.TypeMeta) != nil ||
			document.Kind == "" || document.APIVersion == "" {
			return nil, fmt.Errorf("line %d: this is not a Kubernetes object; it needs apiVersion and kind", line)
		}
		if isList := strings.HasSuffix(document.Kind, "List") &&
			json.Unmarshal(fields["items"], &items) == nil; !isList {
			delete(fields, "status")
			document.JSON, _ = json.Marshal(fields) // What was decoded encodes.
			return append(documents, document), nil
		}
	}
	var err error
	for _, item := range items {
		if documents, err = appendObjects(documents, item, line); err != nil {
			return nil, err
		}
	}
	return documents, nil
}
