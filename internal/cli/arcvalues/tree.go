package arcvalues

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Values is a chart's values, whose shape is whatever a user has written. A path parts its keys with dots.
type Values = map[string]any

func decode(data []byte) (values Values, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // An App's id would otherwise get an exponent.
	return values, decoder.Decode(&values)
}

// Clone is a deep copy, in which any struct has become a map.
func Clone(values Values) Values {
	copied, _ := decode([]byte(asJSON(values))) // What was encoded decodes.
	return copied
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // Plain data always encodes.
	return string(text)
}

// Get is the value at a path, or the zero value if it is missing or of another type.
func Get[T any](values Values, path string) T {
	found, _, _ := unstructured.NestedFieldNoCopy(values, strings.Split(path, ".")...)
	value, _ := found.(T)
	return value
}

func has(values Values, path string) bool { return Get[any](values, path) != nil }

// Set makes the maps that lead to the path, and replaces whatever is in their way.
func Set(values Values, path string, value any) {
	key, rest, isNested := strings.Cut(path, ".")
	if !isNested {
		values[key] = value
		return
	}
	inner, isMap := values[key].(Values)
	if !isMap {
		inner = Values{}
		values[key] = inner
	}
	Set(inner, rest, value)
}

// Take removes the value at a path, and the maps that this leaves empty. It returns nil if there is none.
func Take(values Values, path string) (value any) {
	key, rest, isNested := strings.Cut(path, ".")
	inner, isMap := values[key].(Values)
	switch {
	case !isNested:
		value = values[key]
		delete(values, key)
	case isMap:
		if value = Take(inner, rest); len(inner) == 0 {
			delete(values, key)
		}
	}
	return value
}

// Merge lays over upon base, as Helm does with a second file.
func Merge(base, over Values) {
	for key, value := range over {
		own, ownIsMap := base[key].(Values)
		if inner, isMap := value.(Values); isMap && ownIsMap {
			Merge(own, inner)
		} else {
			base[key] = value
		}
	}
}

// isEmpty is true of what stands for "not set" in ARC's charts.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case Values:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)),
			func(member any) bool { return !isEmpty(member) })
	case []any:
		return len(value) == 0
	default:
		return value == nil || value == ""
	}
}

// itemsOf are the maps in the list at a path.
func itemsOf(values Values, path string) (items []Values) {
	for _, item := range Get[[]any](values, path) {
		if item, isMap := item.(Values); isMap {
			items = append(items, item)
		}
	}
	return items
}

// walk visits a value and all that it holds. Each comes with its path, which starts with at.
func walk(value any, at string, visit func(path string, value any)) {
	visit(at, value)
	switch value := value.(type) {
	case Values:
		for _, key := range sortedKeys(value) {
			walk(value[key], strings.TrimPrefix(at+"."+key, "."), visit)
		}
	case []any:
		for i, item := range value {
			walk(item, at+"["+strconv.Itoa(i)+"]", visit)
		}
	}
}

func sortedKeys(values Values) []string { return slices.Sorted(maps.Keys(values)) }
