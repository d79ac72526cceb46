// Package hash makes the short digests that go into names and labels. They are
// stored in clusters, so a change to any result here restarts runners.
package hash

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
)

// Strings digests its arguments into length hexadecimal characters.
func Strings(length int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:length]
}

// Value digests plain data into ten characters. Keys are sorted and empty
// fields left out, so the result does not depend on how a version of the
// Kubernetes libraries orders fields or encodes their absence.
func Value[T any](value T) string {
	data, _ := json.Marshal(value) // Plain data always encodes, and what was encoded decodes.
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	_ = decoder.Decode(&tree)
	prune(tree)
	data, _ = json.Marshal(tree)
	return Strings(10, string(data))
}

func prune(tree any) {
	switch node := tree.(type) {
	case []any:
		for _, item := range node {
			prune(item)
		}
	case map[string]any:
		for key, value := range node {
			prune(value)
			object, isObject := value.(map[string]any)
			emptyHasMeaning := key == "emptyDir" || strings.HasSuffix(key, "Selector")
			if value == nil || isObject && len(object) == 0 && !emptyHasMeaning {
				delete(node, key)
			}
		}
	}
}

// Shorten fits a name into limit characters. Names that differ only past the limit stay distinct.
func Shorten(name string, limit int) string {
	const digestLength = 5
	if len(name) <= limit {
		return name
	}
	return strings.TrimRight(name[:limit-digestLength-1], "-.") + "-" + Strings(digestLength, name)
}
