package manifest

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSize = 64 << 20

var separator = regexp.MustCompile(`(?m)^(---|\.\.\.)([ \t]|$)`)

// source is what stands between two separators of a file, and the line on which it starts.
type source struct {
	text string
	line int
}

func readSources(input io.Reader) (sources []source, _ error) {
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
		sources = append(sources, source{part, line})
		line += strings.Count(part, "\n")
	}
	return sources, nil
}

func (s source) flaw() error {
	if json.Valid([]byte(s.text)) { // JSON may be indented with tabs.
		return nil
	}
	return findFlaw(s.text, s.line)
}

// lineOf follows a path such as .spec.labels[0] as far as it leads. It is zero if the text cannot be parsed.
func (s source) lineOf(path string) int {
	var root yamlv3.Node
	if yamlv3.Unmarshal([]byte(s.text), &root) != nil || len(root.Content) == 0 {
		return 0
	}
	line := root.Content[0].Line
	for node := root.Content[0]; node != nil && path != ""; {
		var at *yamlv3.Node
		if at, node, path = step(node, path); at != nil {
			line = at.Line
		}
	}
	return s.line + line - 1
}

// step finds the member that the path starts with: where it is written, its value, and the rest of the path.
func step(node *yamlv3.Node, path string) (at, value *yamlv3.Node, rest string) {
	for i, member := range node.Content {
		name, content := strconv.Itoa(i), member
		if node.Kind == yamlv3.MappingNode {
			if i%2 == 1 {
				continue
			}
			name, content = member.Value, node.Content[i+1]
		}
		for _, spelling := range []string{"." + name, "[" + name + "]"} {
			after, ok := strings.CutPrefix(path, spelling)
			if ok && (after == "" || after[0] == '.' || after[0] == '[') {
				at, value, rest = member, content, after // Of two with one name, the last counts.
			}
		}
	}
	return at, value, rest
}
