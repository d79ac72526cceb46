package v1alpha1

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// ParseConfig reads the runner-config annotation, strictly: field names are case-sensitive and must be known.
func ParseConfig(text string) (*RunnerConfig, error) {
	if len(text) > MaxConfigBytes {
		return nil, fmt.Errorf("is %d bytes long; shorten it to %d", len(text), MaxConfigBytes)
	}
	text, _, _ = transform.String(unicode.BOMOverride(transform.Nop), text) // Neither step can fail.
	if strings.TrimSpace(text) == "" {
		return nil, errors.New(`is missing or empty; give at least a scope, such as "repository: acme/app"`)
	}
	data := []byte(text)
	if !json.Valid(data) {
		var err error
		if data, err = configYAMLToJSON(text); err != nil {
			return nil, err
		}
	}
	config := &annotatedConfig{}
	if problem := Screen(data, config, nil); problem != nil {
		return nil, unreadableConfig(problem)
	}
	strict, err := kjson.UnmarshalStrict(data, config)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	if len(strict) > 0 {
		return nil, fmt.Errorf("%s; the known fields are %s",
			strings.ReplaceAll(errors.Join(strict...).Error(), "\n", ", "), configFields())
	}
	config.RunnerConfig.Route = config.Route
	return &config.RunnerConfig, nil
}

// annotatedConfig is the annotation's content.
// +kubebuilder:object:generate=false
type annotatedConfig struct {
	RunnerConfig `json:",inline"`
	Route        Route `json:"route,omitzero"`
}

func unreadableConfig(problem *field.Error) error {
	if problem.Field == (*field.Path)(nil).String() {
		return errors.New(`is not a set of fields; give at least a scope, such as "repository: acme/app"`)
	}
	return fmt.Errorf("has a value that cannot be read in %s; %s", problem.Field, problem.Detail)
}

// Annotation is the config as ParseConfig reads it.
func (c *RunnerConfig) Annotation() string {
	data, _ := json.Marshal(annotatedConfig{*c, c.Route}) // Plain data always encodes.
	return string(data)
}

func configYAMLToJSON(text string) ([]byte, error) {
	// A node tree does not expand aliases, so a bomb is refused before it costs anything.
	decoder := yamlv3.NewDecoder(strings.NewReader(text))
	var first, second yamlv3.Node
	if err := decoder.Decode(&first); err != nil {
		return nil, fmt.Errorf("is not valid YAML or JSON: %w", err)
	}
	if decoder.Decode(&second) == nil && len(second.Content) > 0 && second.Content[0].Tag != "!!null" {
		return nil, errors.New(`holds several YAML documents; remove the "---" between them`)
	}
	if line := firstAlias(&first); line > 0 {
		return nil, fmt.Errorf("uses a YAML alias on line %d; write the value out", line)
	}
	data, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("is not valid YAML or JSON: %w", err)
	}
	return data, nil
}

func firstAlias(node *yamlv3.Node) (line int) {
	if node.Kind == yamlv3.AliasNode {
		return node.Line
	}
	for _, child := range node.Content {
		if line := firstAlias(child); line > 0 {
			return line
		}
	}
	return 0
}

func configFields() string {
	var names []string
	for field := range reflect.TypeFor[RunnerConfig]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
