package v1alpha1

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"
)

// MaxQuantityLength is the length of the longest quantity that Paddock reads.
const MaxQuantityLength = 64

// hugeExponent matches a quantity such as 1e-2000000000, on which Kubernetes' parser would spend minutes.
var hugeExponent = regexp.MustCompile(`[eE][-+]?0*[1-9][0-9]{3}`)

// Screen finds the first value in a JSON document that does not fit the type of into, or that would be slow to parse.
// It changes nothing. Its error names the field and the fix, and never the value, which may be a secret.
func Screen[T any](data []byte, into T, at *field.Path) *field.Error {
	return screener{json.NewDecoder(bytes.NewReader(data))}.value(reflect.TypeOf(into), at)
}

// screener reads tokens and not a tree, since a tree would hide the first of two values with the same key.
type screener struct{ *json.Decoder }

func (s screener) value(t reflect.Type, at *field.Path) *field.Error {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	opening := openingOf(t)
	if opening == 0 {
		var raw json.RawMessage
		switch err := s.Decode(&raw); {
		case err == nil && (t == nil || fits(raw, t)):
			return nil
		case err == nil && isQuotedScalar(raw, t):
			return field.Invalid(at, field.OmitValueType{}, "the quotes make this text; remove them")
		default:
			return misfit(t, at)
		}
	}
	switch token, err := s.Token(); {
	case err == nil && token == nil:
		return nil
	case token != opening:
		return misfit(t, at)
	}
	for i := 0; s.More(); i++ {
		if problem := s.value(s.member(t, i, at)); problem != nil {
			return problem
		}
	}
	if _, err := s.Token(); err != nil {
		return misfit(t, at)
	}
	return nil
}

// member returns the type and the path of the next value in a list or an object. An unknown field has no type.
func (s screener) member(t reflect.Type, index int, at *field.Path) (reflect.Type, *field.Path) {
	if t.Kind() == reflect.Slice {
		return t.Elem(), at.Index(index)
	}
	token, _ := s.Token() // After an error, reading the value fails too.
	key, _ := token.(string)
	if t.Kind() == reflect.Map {
		return t.Elem(), at.Key(key)
	}
	return fieldsOf(t)[key], at.Child(key)
}

// openingOf is the bracket with which a value of the type begins, or zero if it is read as a whole.
func openingOf(t reflect.Type) json.Delim {
	switch {
	case t == nil, t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return 0
	case t.PkgPath() != reflect.TypeFor[Runner]().PkgPath() &&
		reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return 0
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return '{'
	case t.Kind() == reflect.Slice:
		return '['
	default:
		return 0
	}
}

func fits(raw []byte, t reflect.Type) bool {
	if t == reflect.TypeFor[resource.Quantity]() &&
		(len(bytes.Trim(raw, `"`)) > MaxQuantityLength || hugeExponent.Match(raw)) {
		return false
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(raw, reflect.New(t).Interface()) == nil
}

// isQuotedScalar reports whether a number or a boolean would fit without its quotes.
func isQuotedScalar(raw []byte, t reflect.Type) bool {
	bare, isQuoted := bytes.CutPrefix(bytes.TrimSuffix(raw, []byte(`"`)), []byte(`"`))
	return isQuoted && string(bare) != "null" &&
		slices.Contains([]reflect.Kind{reflect.Int32, reflect.Int64, reflect.Float64, reflect.Bool},
			t.Kind()) && fits(bare, t)
}

func misfit(t reflect.Type, at *field.Path) *field.Error {
	return field.Invalid(at, field.OmitValueType{}, fixFor(t))
}

func fixFor(t reflect.Type) string {
	switch t {
	case nil:
		return "write valid JSON"
	case reflect.TypeFor[resource.Quantity]():
		return fmt.Sprintf("write a quantity such as 500m or 10Gi, in at most %d characters "+
			"and with an exponent of at most three digits", MaxQuantityLength)
	case reflect.TypeFor[metav1.Time]():
		return "write a time such as 2030-01-31T09:00:00Z or 2030-01-31T09:00:00+01:00"
	case reflect.TypeFor[metav1.Duration]():
		return "write a duration with its unit, such as 30m or 1h30m"
	case reflect.TypeFor[intstr.IntOrString]():
		return "write text, or a whole number from -2147483648 to 2147483647"
	}
	switch t.Kind() {
	case reflect.Int32, reflect.Int64:
		largest := int64(1)<<(t.Bits()-1) - 1
		return fmt.Sprintf("write a whole number from %d to %d", -largest-1, largest)
	case reflect.Float64:
		return "write a number such as 1.5, without a unit"
	case reflect.String:
		return "write text, and quote text that looks like a number or a boolean"
	case reflect.Bool:
		return "write true or false"
	case reflect.Slice:
		return "write a list"
	default:
		return "write an object, with names and values"
	}
}

var knownFields sync.Map

// fieldsOf are a struct's fields by their JSON names, those of inlined structs included.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	known, _ := knownFields.Load(t)
	if fields, found := known.(map[string]reflect.Type); found {
		return fields
	}
	fields := map[string]reflect.Type{}
	for f := range t.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name == "" && f.Anonymous {
			maps.Copy(fields, fieldsOf(f.Type))
		} else if name != "" && name != "-" {
			fields[name] = f.Type
		}
	}
	knownFields.Store(t, fields)
	return fields
}
