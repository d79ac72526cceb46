package main

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/tools"
	"github.com/paddock/paddock/webhook"
)

type schema = apiextensionsv1.JSONSchemaProps

func (g *generator) crds(ctx context.Context) error {
	output, err := tools.Output(ctx, "controller-gen", "crd:generateEmbeddedObjectMeta=true,allowDangerousTypes=true",
		"paths=./api/...", "output:stdout")
	if err != nil {
		return err
	}
	objects, err := harness.Decode(output)
	if err != nil {
		return err
	}
	var kinds []documentedKind
	for _, object := range objects {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd); err != nil {
			return err
		}
		kind := documentedKind{
			reflect.TypeOf(webhook.NewObject(crd.Spec.Names.Kind)).Elem(), crd.Spec.Versions[0].Schema.OpenAPIV3Schema,
		}
		slim(kind.schema, kind.goType)
		narrow(kind.schema)
		if crd.Spec.Group == githubv1alpha1.GroupVersion.Group {
			spec := kind.schema.Properties["spec"]
			keepUnknown(&spec, jsonFields(kind.goType)["spec"])
			kind.schema.Properties["spec"] = spec
		}
		kinds = append(kinds, kind)
		// Removing a CRD would delete every user's objects.
		crd.Annotations = map[string]string{"helm.sh/resource-policy": "keep"}
		if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&crd); err != nil {
			return err
		}
		unstructured.RemoveNestedField(object.Object, "status")
	}
	// The group of the optional kind sorts first.
	optional, usual := objects[:1], objects[1:]
	return errors.Join(g.writeObjects("manifests/chart/generated/crds.yaml", usual),
		g.writeObjects("manifests/chart/generated/scale-sets-crd.yaml", optional),
		g.writeObjects("manifests/scale-sets-crd.yaml", optional), g.fieldReference(kinds))
}

func isOurs(t reflect.Type) bool {
	return t.PkgPath() == reflect.TypeFor[v1alpha1.Runner]().PkgPath() ||
		t.PkgPath() == reflect.TypeFor[githubv1alpha1.AutoscalingRunnerSet]().PkgPath()
}

func element(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	return t
}

// jsonFields are a struct's fields by their JSON name, those of inlined structs included.
func jsonFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" {
			maps.Copy(fields, jsonFields(field.Type))
		} else if name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}

// slim keeps the descriptions of our own fields. With Kubernetes' too, a CRD would be too large for client-side apply.
func slim(s *schema, t reflect.Type) {
	if s.Items != nil {
		s = s.Items.Schema
	}
	fields := jsonFields(t)
	for name, property := range s.Properties {
		if inner := element(fields[name]); isOurs(inner) && inner.Kind() == reflect.Struct {
			slim(&property, inner)
		} else if name != "conditions" {
			description := property.Description
			relax(&property)
			property.Description = description
		}
		s.Properties[name] = property
	}
}

// keepUnknown has the objects that actions-runner-controller defines keep the fields that its later charts add.
// Applying on the server would otherwise refuse them.
func keepUnknown(s *schema, t reflect.Type) {
	if s.AdditionalProperties != nil {
		s = s.AdditionalProperties.Schema
	}
	s.XPreserveUnknownFields = new(true)
	for name, field := range jsonFields(t) {
		if inner, property := element(field), s.Properties[name]; isOurs(inner) && inner.Kind() == reflect.Struct {
			keepUnknown(&property, inner)
			s.Properties[name] = property
		}
	}
}

// relax keeps every field of a built-in type, so that typos are caught, and drops what would refuse
// manifests that actions-runner-controller takes: a missing container list, and repeated variables.
func relax(s *schema) {
	s.Description, s.XListType, s.XListMapKeys = "", nil, nil
	s.Required = slices.DeleteFunc(s.Required, func(name string) bool { return name == "containers" })
	eachChild(s, relax)
}

// eachChild edits the schemas of the fields, items and map values of a schema.
func eachChild(s *schema, edit func(*schema)) {
	for name, property := range s.Properties {
		edit(&property)
		s.Properties[name] = property
	}
	if s.Items != nil {
		edit(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		edit(s.AdditionalProperties.Schema)
	}
}
