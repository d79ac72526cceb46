package manifest

import (
	"slices"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

// outline is the line on which a value is written, and the same for its members, by name or by number.
type outline struct {
	line    int
	members map[string]*outline
	// lengths are those of the members' names. A name may hold dots, so a path does not show where it ends.
	lengths []int
}

// outlineOf is nil if the text cannot be parsed.
func outlineOf(text string) *outline {
	var root yamlv3.Node
	if yamlv3.Unmarshal([]byte(text), &root) != nil || len(root.Content) == 0 {
		return nil
	}
	return newOutline(root.Content[0].Line, root.Content[0])
}

func newOutline(line int, node *yamlv3.Node) *outline {
	o := &outline{line: line}
	if len(node.Content) > 0 {
		o.members = map[string]*outline{}
	}
	for i, member := range node.Content {
		name, content := strconv.Itoa(i), member
		if node.Kind == yamlv3.MappingNode {
			if i%2 == 1 {
				continue
			}
			name, content = member.Value, node.Content[i+1]
		}
		o.members[name] = newOutline(member.Line, content) // Of two with one name, the last counts.
		o.lengths = append(o.lengths, len(name))
	}
	slices.Sort(o.lengths)
	o.lengths = slices.Compact(o.lengths)
	return o
}

// lineOf follows a path as far as it leads, by the longest name that fits.
func (o *outline) lineOf(path string) int {
	for _, length := range slices.Backward(o.lengths) {
		if length >= len(path) {
			continue
		}
		rest, isClosed := path[1+length:], true
		if path[0] == '[' {
			rest, isClosed = strings.CutPrefix(rest, "]")
		}
		if member := o.members[path[1:1+length]]; member != nil && isClosed &&
			(rest == "" || rest[0] == '.' || rest[0] == '[') {
			return member.lineOf(rest)
		}
	}
	return o.line
}
