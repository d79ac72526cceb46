package v1alpha1

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Patterns is a list of names, in lower case, in which * stands for any text. Nil allows every name.
// +kubebuilder:object:generate=false
type Patterns []string

func splitList(text string) []string { return strings.FieldsFunc(strings.ToLower(text), isSeparator) }

func isSeparator(r rune) bool { return r == ',' || unicode.IsSpace(r) }

// notInPatterns are the signs of a list that was written as JSON or YAML, or for another kind of glob.
const notInPatterns = `"'[]{}?;|\`

// ParsePatterns splits an annotation's value at commas and white space. An empty one allows nothing.
func ParsePatterns(text string) (Patterns, error) {
	patterns := append(Patterns{}, splitList(text)...)
	for _, pattern := range patterns {
		if strings.ContainsAny(pattern, notInPatterns) || pattern == "-" || strings.HasPrefix(pattern, "!") {
			return Patterns{}, fmt.Errorf("has the entry %.60q; write names with commas between them and nothing "+
				"around them, and * for any text, such as: gpu, web-*", pattern)
		}
	}
	return patterns, nil
}

// OnlyGroupIn is the name, as it is written, in a list that allows one runner group other than the default one.
func OnlyGroupIn(text string) string {
	patterns, _ := ParsePatterns(text)
	if patterns = slices.Compact(patterns); len(patterns) != 1 || patterns[0] == DefaultGroup ||
		strings.Contains(patterns[0], "*") {
		return ""
	}
	return strings.FieldsFunc(text, isSeparator)[0]
}

// patternFor is the narrowest pattern that can be written for a name.
func patternFor(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(notInPatterns+",!", r) {
			return '*'
		}
		return unicode.ToLower(r)
	}, fmt.Sprintf("%.256s", name))
}

// Allow reports whether a pattern matches the name. None matches a comma, at which GitHub might split a label.
func (p Patterns) Allow(name string) bool {
	name = strings.ToLower(name)
	return p == nil || !strings.Contains(name, ",") &&
		slices.ContainsFunc(p, func(pattern string) bool { return matchGlob(pattern, name) })
}

// Overlap reports whether some name is allowed by both lists.
func (p Patterns) Overlap(other Patterns) bool {
	if p == nil || other == nil {
		return (p == nil || len(p) > 0) && (other == nil || len(other) > 0)
	}
	return anyPair(p, other, globsOverlap)
}

func (p Patterns) describe() string {
	if len(p) == 0 {
		return "an allowed one, of which there are none yet"
	}
	return "one that matches " + strings.Join(p, ", ")
}

func anyPair(a, b []string, holds func(x, y string) bool) bool {
	return slices.ContainsFunc(a, func(x string) bool {
		return slices.ContainsFunc(b, func(y string) bool { return holds(x, y) })
	})
}

// globsOverlap reports whether some text matches both. Between two stars there is room for all that either needs.
func globsOverlap(a, b string) bool {
	x, y := strings.Split(a, "*"), strings.Split(b, "*")
	if len(x) == 1 || len(y) == 1 {
		return len(x) == 1 && matchGlob(b, a) || len(y) == 1 && matchGlob(a, b)
	}
	xEnd, yEnd := x[len(x)-1], y[len(y)-1]
	return (strings.HasPrefix(x[0], y[0]) || strings.HasPrefix(y[0], x[0])) &&
		(strings.HasSuffix(xEnd, yEnd) || strings.HasSuffix(yEnd, xEnd))
}

// matchGlob knows only *. path.Match would also give ?, [ and \ a meaning, and so allow more than was written.
func matchGlob(glob, text string) bool {
	head, rest, wild := strings.Cut(glob, "*")
	if !wild {
		return glob == text
	}
	text, ok := strings.CutPrefix(text, head)
	if !ok {
		return false
	}
	parts := strings.Split(rest, "*")
	for _, part := range parts[:len(parts)-1] {
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(text, parts[len(parts)-1])
}
