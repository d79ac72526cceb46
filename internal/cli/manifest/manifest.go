// Package manifest reads Kubernetes objects from files as people save them.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// Document is one object of a file.
type Document struct {
	metav1.TypeMeta
	// Line is where the object, or the list that holds it, starts.
	Line int
	// JSON is the object without its status, which the API server ignores too.
	JSON []byte
	// Flaw, if not nil, is the likely cause should the object not fit its type.
	Flaw error

	// source is the text that holds the object, and at is the object's path within it.
	source source
	at     string
}

// HasHardSpace reports whether the object holds a non-breaking space. Even in a value, that is seldom meant.
func (d Document) HasHardSpace() bool { return d.Flaw != nil && bytes.ContainsRune(d.JSON, '\u00a0') }

// LineOf is the line of a field, such as spec.labels[0], or else of the nearest that holds it.
func (d Document) LineOf(path string) int { return cmp.Or(d.source.lineOf(d.at+"."+path), d.Line) }

// Read takes YAML or JSON, in UTF-8 or with a byte order mark UTF-16, and opens any lists. An error names its line.
func Read(input io.Reader) ([]Document, error) { return readEach(input, source.objects) }

// ReadFile reads a file with Read or ReadValues, and takes - for standard input. An error lacks the file's name.
func ReadFile(name string, stdin io.Reader, read func(io.Reader) ([]Document, error)) ([]Document, error) {
	if name == "-" {
		return read(stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	return read(file)
}

// DisplayName is what a message calls that file.
func DisplayName(file string) string {
	if file == "-" {
		return "standard input"
	}
	return file
}

func (s source) objects() (documents []Document, _ error) {
	values, err := toJSON(s.text, s.line, yaml.YAMLToJSONStrict)
	each := s.document()
	for i := 0; i < len(values) && err == nil; i++ {
		documents, err = appendObjects(documents, values[i], each)
	}
	if err != nil {
		return nil, withFlaw(err, each.Flaw)
	}
	return documents, nil
}

var (
	preamble = regexp.MustCompile(`^([ \t]*(#.*|%YAML.*)?\n)*`)
	yamlLine = regexp.MustCompile(`line (\d+)`)
)

var errMapAsKey = errors.New("a map or a list stands where a name must; put text with braces in quotes")

func leadingLines(part string) int { return strings.Count(preamble.FindString(part), "\n") }

// toJSON converts one YAML document, or a run of JSON values, that starts on the given line.
func toJSON(part string, line int, parse func([]byte) ([]byte, error)) ([]json.RawMessage, error) {
	if expandsTooFar(part) {
		return nil, fmt.Errorf("line %d: with its aliases written out, this is over %d MiB; split it",
			line+leadingLines(part), maxSize>>20)
	}
	values, err := parseEither(part, line, parse)
	if slices.ContainsFunc(values, isTooDeep) {
		return nil, fmt.Errorf("line %d: this is nested more than %d deep", line+leadingLines(part), maxDepth)
	}
	return values, err
}

func parseEither(part string, line int, parse func([]byte) ([]byte, error)) ([]json.RawMessage, error) {
	body := part[len(preamble.FindString(part)):]
	line += leadingLines(part)
	var jsonErr error
	if trimmed := strings.TrimSpace(body); strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[") {
		var values []json.RawMessage
		if values, jsonErr = readJSON(body, line); jsonErr == nil {
			return values, nil
		}
	}
	value, err := parse([]byte(body))
	switch {
	case err == nil:
		return []json.RawMessage{value}, nil
	case jsonErr != nil:
		return nil, jsonErr
	case strings.Contains(err.Error(), "invalid map key"):
		return nil, fmt.Errorf("line %d or below: %w", line, errMapAsKey)
	case !yamlLine.MatchString(err.Error()):
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	// Parsed again behind blank lines, the error counts from the top of the file.
	_, err = parse([]byte(strings.Repeat("\n", line-1) + body))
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

func appendObjects(documents []Document, value json.RawMessage, document Document) ([]Document, error) {
	if bytes.Equal(value, []byte("null")) {
		return documents, nil
	}
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		var fields map[string]json.RawMessage
		document.TypeMeta = metav1.TypeMeta{}
		if json.Unmarshal(value, &fields) != nil ||
			kjson.UnmarshalCaseSensitivePreserveInts(value, &document.TypeMeta) != nil ||
			document.Kind == "" || document.APIVersion == "" {
			return nil, fmt.Errorf("line %d: this is not a Kubernetes object; it needs apiVersion and kind",
				document.Line)
		}
		if isList := strings.HasSuffix(document.Kind, "List") &&
			json.Unmarshal(fields["items"], &items) == nil; !isList {
			delete(fields, "status")
			document.JSON, _ = json.Marshal(fields) // What was decoded encodes.
			return append(documents, document), nil
		}
		document.at += ".items"
	}
	var err error
	for i, item := range items {
		each := document
		each.at += fmt.Sprintf("[%d]", i)
		if documents, err = appendObjects(documents, item, each); err != nil {
			return nil, err
		}
	}
	return documents, nil
}
