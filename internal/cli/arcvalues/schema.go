package arcvalues

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

//go:embed zz_generated.schema.json
var schemaText []byte

var chartSchema = sync.OnceValue(func() *spec.Schema {
	schema := &spec.Schema{}
	_ = json.Unmarshal(schemaText, schema) // Helm reads the same text in every test.
	return schema
})

// fit leaves only what the chart's schema takes, in the types that it asks for.
func (c *conversion) fit(values Values, schema *spec.Schema, at string) {
	for _, key := range sortedKeys(values) {
		path, value := strings.TrimPrefix(at+"."+key, "."), values[key]
		property, isKnown := schema.Properties[key]
		switch others := schema.AdditionalProperties; {
		case isKnown && isEmpty(value) && !isFreeForm(&property, value), value == nil:
			delete(values, key)
			continue
		case isKnown:
		case others == nil:
			continue
		case others.Schema != nil:
			property = *others.Schema
		default:
			c.note(path, "left out: neither ARC's chart nor Paddock's reads it%s", suggestion(schema, key))
			delete(values, key)
			continue
		}
		values[key] = c.fitValue(value, &property, path)
		if inner, isMap := values[key].(Values); isMap && len(inner) == 0 {
			delete(values, key)
		}
	}
}

// isFreeForm is true of a map such as nodeSelector, in which an empty value means something.
func isFreeForm(schema *spec.Schema, value any) bool {
	members, _ := value.(Values)
	return len(members) > 0 && len(schema.Properties) == 0
}

func suggestion(schema *spec.Schema, key string) string {
	for _, known := range slices.Sorted(maps.Keys(schema.Properties)) {
		if levenshtein.ComputeDistance(strings.ToLower(key), strings.ToLower(known)) <= min(2, len(key)/3) {
			return fmt.Sprintf("; did you mean %s?", known)
		}
	}
	return ""
}

func (c *conversion) fitValue(value any, schema *spec.Schema, path string) any {
	if len(schema.Type) > 0 && !schema.Type.Contains(typeOf(value)) {
		converted, ok := c.retype(value, schema, path)
		if !ok {
			c.fail(path, "write %s", wordsFor[schema.Type[0]])
			return value
		}
		value = converted
	}
	switch typed := value.(type) {
	case Values:
		c.fit(typed, schema, path)
	case []any:
		for i := 0; i < len(typed) && schema.Items != nil; i++ {
			typed[i] = c.fitValue(typed[i], schema.Items.Schema, fmt.Sprintf("%s[%d]", path, i))
		}
	default:
		return c.checkScalar(value, schema, path)
	}
	return value
}

var wordsFor = map[string]string{
	"string": "text", "integer": "a whole number", "boolean": "true or false", "array": "a list",
	"object": "a map, with names and values",
}

func typeOf(value any) string {
	switch value := value.(type) {
	case Values:
		return "object"
	case []any:
		return "array"
	case bool:
		return "boolean"
	case json.Number:
		if _, err := value.Int64(); err == nil {
			return "integer"
		}
		return "number"
	default:
		return "string"
	}
}

// retype does what ARC's charts did, which print a value whatever its type.
func (c *conversion) retype(value any, schema *spec.Schema, path string) (_ any, ok bool) {
	switch value := value.(type) {
	case bool, json.Number:
		return fmt.Sprint(value), schema.Type.Contains("string")
	case string:
		bare, ok := parseScalar(value, schema.Type[0])
		if ok {
			c.note(path, "the quotes make this text, so they have been removed")
		}
		return bare, ok
	default:
		return nil, false
	}
}

func parseScalar(text, kind string) (_ any, ok bool) {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && kind == "integer" {
		return json.Number(strconv.FormatInt(number, 10)), true
	}
	return text == "true", kind == "boolean" && (text == "true" || text == "false")
}

func (c *conversion) checkScalar(value any, schema *spec.Schema, path string) any {
	text := fmt.Sprint(value)
	number, err := strconv.ParseFloat(text, 64)
	switch pattern := regexp.MustCompile(schema.Pattern); {
	case len(schema.Enum) > 0 && !slices.Contains(schema.Enum, value):
		c.fail(path, "write one of %v", schema.Enum)
	case err == nil && schema.Minimum != nil && number < *schema.Minimum:
		c.fail(path, "write a number of at least %v", *schema.Minimum)
	case err == nil && schema.Maximum != nil && number > *schema.Maximum:
		c.fail(path, "write a number of at most %v", *schema.Maximum)
	case pattern.MatchString(text):
	case !pattern.MatchString("1s"):
		c.fail(path, "write text that matches %s", schema.Pattern)
	case text == "0": // Go takes that for a duration, and the schema does not.
		return "0s"
	default:
		c.fail(path, "write a duration with its unit, such as 10m")
	}
	return value
}
