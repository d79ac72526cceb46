package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/webhook"
)

// place is one field of one kind, as the shipped CRDs have it.
type place struct {
	kind string
	// before and after are the JSON of an object, on either side of the field's value.
	before, after string
	schema        *schema
}

func (p place) String() string { return p.kind + p.before + "..." }

func shippedPlaces(t testing.TB) (places []place) {
	t.Helper()
	data, err := os.ReadFile(harness.Today().CRDs())
	require.NoError(t, err)
	optional, err := os.ReadFile(harness.Today().ScaleSetsCRD())
	require.NoError(t, err)
	objects, err := harness.Decode(slices.Concat(data, []byte("\n---\n"), optional))
	require.NoError(t, err)
	for _, object := range objects {
		var crd apiextensionsv1.CustomResourceDefinition
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd))
		for _, part := range []string{"spec", "status"} {
			root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties[part]
			places = append(places, place{crd.Spec.Names.Kind, `{"metadata":{"name":"ci"},"` + part + `":`, "}", &root}.within()...)
		}
	}
	return places
}

// within is the place and all those inside it.
func (p place) within() []place {
	places := []place{p}
	add := func(before, after string, s *schema) {
		places = append(places, place{p.kind, p.before + before, after + p.after, s}.within()...)
	}
	for _, name := range slices.Sorted(maps.Keys(p.schema.Properties)) {
		add(`{"`+name+`":`, "}", new(p.schema.Properties[name]))
	}
	if p.schema.Items != nil {
		add("[", "]", p.schema.Items.Schema)
	}
	if p.schema.AdditionalProperties != nil {
		add(`{"key":`, "}", p.schema.AdditionalProperties.Schema)
	}
	return places
}

// admit runs the API server's own pruning and validation, and returns the value as it would be stored.
func (p place) admit(t testing.TB, text string) (stored []byte, accepted bool) {
	t.Helper()
	var (
		value    any
		internal apiextensions.JSONSchemaProps
	)
	if kubejson.Unmarshal([]byte(text), &value) != nil {
		return nil, false
	}
	require.NoError(t, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(p.schema, &internal, nil))
	shape, err := structural.NewStructural(&internal)
	require.NoError(t, err)
	validator, _, err := validation.NewSchemaValidator(&internal)
	require.NoError(t, err)
	pruning.Prune(value, shape, false)
	errs := validation.ValidateCustomResource(nil, value, validator)
	if rules := cel.NewValidator(shape, false, 1e6); len(errs) == 0 && rules != nil {
		errs, _ = rules.Validate(t.Context(), nil, shape, value, nil, 1e7)
	}
	stored, err = json.Marshal(value)
	require.NoError(t, err)
	return stored, len(errs) == 0
}

// decode fails the test if the value would fail a list, and otherwise says whether it could be read.
func (p place) decode(t testing.TB, value []byte) error {
	t.Helper()
	data, object := []byte(p.before+string(value)+p.after), webhook.NewObject(p.kind)
	require.NoError(t, kubejson.Unmarshal(data, object), "%s", data)
	require.Equal(t, "ci", object.GetName())
	if unreadable := v1alpha1.UnreadableOf(object); unreadable != nil {
		require.True(t, strings.HasPrefix(unreadable.Field, "spec"), unreadable.Field)
		return fmt.Errorf("%s: %s", unreadable.Field, unreadable.Fix)
	}
	_, err := v1alpha1.UnmarshalStrict(data, object) // This one does not overlook the status.
	return err
}

func isScalar(s *schema) bool { return s.Type != "object" && s.Type != "array" }

var (
	// usual are values that a release could read wherever their type belongs.
	usual = map[string][]string{
		"minReadySeconds": {`0`, `-2147483648`, `2147483647`},
		"volumeSizeLimit": {`1`, `9223372036854775807`, `"1.5Gi"`, `"+.5"`, `"5.m"`, `"1e3"`, `"1E-999"`, `"1e+0003"`, `"8Ei"`},
		"maxUnavailable":  {`2147483647`, `"25%"`},
		"effectiveTime":   {`"0001-01-01T00:00:00Z"`, `"9999-12-31T23:59:59-24:00"`, `"2030-01-31T09:00:00.123456789012+05:45"`, `"2030-01-31T09:00:00,5Z"`},
	}
	odd = []string{
		`2147483648`, `-2147483649`, `9223372036854775808`, `1e30`, `1.5`, `1.0000000000001`, `2147483646.5`, `1e3`, `1e18`, `true`, `""`, `{}`, `[]`, `[null]`,
		`"1e-2000000000"`, `"1e2000000000"`, `"1e1.5"`, `"1e1000"`, `"` + strings.Repeat("9", 65) + `"`,
		`"2030-01-31t09:00:00z"`, `"2030-01-31T09:00:00x5Z"`, `"2030-01-31T09:00:00+99:99"`, `"2030-01-31T09:00:00Zt"`, `"2030-02-30T09:00:00Z"`,
		`"1 day"`, `"1h30m"`, `"99999h99999h99999h99999h"`, `"9999999h"`,
	}
	samples = slices.Concat(odd, slices.Concat(slices.Collect(maps.Values(usual))...))
)

func TestEveryFieldReadsWhatItsSchemaAccepts(t *testing.T) {
	accepted := map[string][][]byte{}
	for _, p := range shippedPlaces(t) {
		if p.schema.XPreserveUnknownFields != nil {
			// ARC's objects keep fields that they do not know, and still check those that they do.
			if p.kind != v1alpha1.KindAutoscalingRunnerSet || len(p.schema.Properties) == 0 {
				require.Regexp(t, `"(listenerTemplate|listenerConfig|vaultConfig|registration)":$`, p.before, "only a field that is never read may take anything")
			}
			require.NoError(t, p.decode(t, []byte(`{"spec": {"containers": 1e30}}`)), p.String())
		}
		if !isScalar(p.schema) {
			continue
		}
		rules := *p.schema
		rules.Description = ""
		key, err := json.Marshal(rules)
		require.NoError(t, err)
		values, known := accepted[string(key)]
		for i := 0; !known && i < len(samples); i++ {
			if stored, ok := p.admit(t, samples[i]); ok {
				values = append(values, stored)
			}
		}
		accepted[string(key)] = values
		if reflect.DeepEqual(rules, schema{Type: "string"}) {
			values = values[:1] // Any text shows whether the Go type is text too.
		}
		for _, value := range values {
			require.NoError(t, p.decode(t, value), "%s accepts %s", p, value)
		}
	}
}

func TestTheSchemasRefuseNothingThatWorked(t *testing.T) {
	checked := map[string]bool{}
	for _, p := range shippedPlaces(t) {
		for name, values := range usual {
			for i := 0; strings.HasSuffix(p.before, `"`+name+`":`) && i < len(values); i++ {
				_, checked[name] = p.admit(t, values[i])
				assert.True(t, checked[name], "%s refuses %s", p, values[i])
			}
		}
	}
	assert.Len(t, checked, len(usual))
}

// A value that the schema refuses may have been stored under an older one, so that must not fail or hang a list either.
func FuzzSchemasToDecoder(f *testing.F) {
	places, seeded := shippedPlaces(f), map[string]bool{}
	for i, p := range places {
		if key := fmt.Sprint(p.schema.Type, p.schema.Format, p.schema.Pattern, len(p.schema.XValidations)); !seeded[key] {
			seeded[key] = true
			for _, value := range samples {
				if _, accepted := p.admit(f, value); accepted {
					f.Add(uint16(i), value)
				}
			}
		}
	}
	f.Fuzz(func(t *testing.T, index uint16, value string) {
		p := places[int(index)%len(places)]
		if stored, accepted := p.admit(t, value); stored != nil {
			if err := p.decode(t, stored); accepted {
				require.NoError(t, err, "%s accepts %s", p, stored)
			}
		}
	})
}
