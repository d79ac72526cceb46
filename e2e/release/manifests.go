package release

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/internal/cli/manifest"
)

// schema is the part of a JSON schema that names fields. The chart and the CRDs spell it alike.
type schema struct {
	Properties map[string]schema `json:"properties"`
	Items      *schema           `json:"items"`
}

func (s schema) paths(prefix string) (paths []string) {
	if s.Items != nil {
		return s.Items.paths(prefix + "[]")
	}
	for name, property := range s.Properties {
		paths = append(append(paths, prefix+"."+name), property.paths(prefix+"."+name)...)
	}
	return paths
}

func decodeFile[T any](source, path string) (decoded T, err error) {
	data, err := os.ReadFile(filepath.Join(source, path))
	if err == nil {
		err = yaml.Unmarshal(data, &decoded)
	}
	return decoded, err
}

// chartValues are those that the chart accepts.
func chartValues(source string) ([]string, error) {
	accepted, err := decodeFile[schema](source, "manifests/chart/values.schema.json")
	return accepted.paths(""), err
}

// chartDefaults are the keys of values.yaml. They reach into the objects that the schema leaves open.
func chartDefaults(source string) ([]string, error) {
	tree, err := decodeFile[map[string]any](source, "manifests/chart/values.yaml")
	return keyPaths("", tree), err
}

func keyPaths(prefix string, tree map[string]any) (paths []string) {
	for key, value := range tree {
		inner, _ := value.(map[string]any)
		paths = append(append(paths, prefix+"."+key), keyPaths(prefix+"."+key, inner)...)
	}
	return paths
}

// crdFields are the fields of each served version, such as "Runner/v1alpha1 .spec.labels".
func crdFields(source string) (fields []string, err error) {
	data, err := os.ReadFile(filepath.Join(source, "manifests/base/crds.yaml"))
	if err != nil {
		return nil, err
	}
	optional, err := os.ReadFile(filepath.Join(source, "manifests/scale-sets-crd.yaml"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // The first release has none.
		return nil, err
	}
	documents, err := manifest.Read(bytes.NewReader(slices.Concat(data, []byte("\n---\n"), optional)))
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		var crd struct {
			Spec struct {
				Names    struct{ Kind string }
				Versions []struct {
					Name   string
					Served bool
					Schema struct{ OpenAPIV3Schema schema }
				}
			}
		}
		if err := json.Unmarshal(document.JSON, &crd); err != nil {
			return nil, err
		}
		for _, version := range crd.Spec.Versions {
			if version.Served {
				fields = append(fields,
					version.Schema.OpenAPIV3Schema.paths(crd.Spec.Names.Kind+"/"+version.Name+" ")...)
			}
		}
	}
	return fields, nil
}
