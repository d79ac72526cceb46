package manifest

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var separator = regexp.MustCompile(`(?m)^(---|\.\.\.)([ \t]|$)`)

// source is what stands between two separators of a file, and the line on which it starts.
type source struct {
	text string
	line int
	// outline parses the text when a line is first asked for, and only then.
	outline func() *outline
}

func newSource(text string, line int) source {
	return source{text, line, sync.OnceValue(func() *outline { return outlineOf(text) })}
}

// readEach splits a file into its sources, and joins their documents.
func readEach(input io.Reader, documentsOf func(source) ([]Document, error)) (documents []Document, _ error) {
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
	line := 1
	for _, part := range separator.Split(text, -1) {
		found, err := documentsOf(newSource(part, line))
		if err != nil {
			return nil, err
		}
		documents = append(documents, found...)
		line += strings.Count(part, "\n")
	}
	return documents, nil
}

// document is what all that come from the source have in common.
func (s source) document() Document {
	return Document{Line: s.line + leadingLines(s.text), Flaw: s.flaw(), source: s}
}

// lineOf follows a path such as .spec.labels[0] as far as it leads. It is zero if the text cannot be parsed.
func (s source) lineOf(path string) int {
	if root := s.outline(); root != nil {
		return s.line + root.lineOf(path) - 1
	}
	return 0
}
