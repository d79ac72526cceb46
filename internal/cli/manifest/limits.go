package manifest

import (
	"encoding/json"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

// The limits of a file. Some work is repeated for each level of nesting, of which no real manifest has thirty.
const maxSize, maxDepth = 64 << 20, 100

func isTooDeep(value json.RawMessage) bool {
	depth, isInText := 0, false
	for i := 0; i < len(value) && depth <= maxDepth; i++ {
		switch c := value[i]; {
		case c == '\\':
			i++
		case c == '"':
			isInText = !isInText
		case isInText:
		case c == '[', c == '{':
			depth++
		case c == ']', c == '}':
			depth--
		}
	}
	return depth > maxDepth
}

// expandsTooFar measures a document with its aliases written out. The parser bounds only their number.
func expandsTooFar(text string) bool {
	var root yamlv3.Node
	if !strings.Contains(text, "&") || !strings.Contains(text, "*") || yamlv3.Unmarshal([]byte(text), &root) != nil {
		return false
	}
	return sizeOf(&root, map[*yamlv3.Node]int{}) > maxSize
}

// sizeOf meets each anchor before its aliases.
func sizeOf(node *yamlv3.Node, anchors map[*yamlv3.Node]int) int {
	size := 1 + len(node.Value) + anchors[node.Alias]
	for _, member := range node.Content {
		size = min(size+sizeOf(member, anchors), maxSize+1)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}
