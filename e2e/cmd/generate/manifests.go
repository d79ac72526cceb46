package main

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/tools"
)

type objects = []*unstructured.Unstructured

// rules gathers the RBAC markers by their roleName, for the chart to bind as the values ask.
func (g *generator) rules(ctx context.Context) error {
	output, err := tools.Output(ctx, "controller-gen", "rbac:roleName=runners",
		"paths=./certs/...;./internal/...;./reconcile/...;./webhook/...", "output:stdout")
	if err != nil {
		return err
	}
	roles, err := harness.Decode(output)
	if err != nil {
		return err
	}
	byName := map[string]any{}
	for _, role := range roles {
		byName[role.GetName()] = role.Object["rules"]
	}
	text, err := yaml.Marshal(byName)
	if err != nil {
		return err
	}
	return g.write("manifests/chart/generated/rules.yaml", append([]byte("# "+notice+"\n"), text...))
}

const namespaceManifest = `apiVersion: v1
kind: Namespace
metadata:
  name: paddock-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
`

// manifests renders the chart, so that the three ways to install cannot differ.
func (g *generator) manifests(ctx context.Context) error {
	namespace, namespaceErr := harness.Decode([]byte(namespaceManifest))
	all, err := harness.RenderChart(ctx, "paddock", "paddock-system")
	if err = errors.Join(err, namespaceErr); err != nil {
		return err
	}
	isCRD := func(object *unstructured.Unstructured) bool { return object.GetKind() == "CustomResourceDefinition" }
	crds := slices.DeleteFunc(slices.Clone(all), func(object *unstructured.Unstructured) bool { return !isCRD(object) })
	operator := slices.Concat(namespace, slices.DeleteFunc(slices.Clone(all), isCRD))
	err = errors.Join(
		g.writeObjects("manifests/base/crds.yaml", crds),
		g.writeObjects("manifests/base/operator.yaml", operator),
		g.writeObjects("manifests/install.yaml", slices.Concat(crds, operator)))

	var values []string
	for _, component := range harness.Components() {
		values = append(values, component.Values...)
		with, renderErr := harness.RenderChart(ctx, "paddock", "paddock-system", values...)
		added := slices.DeleteFunc(slices.Clone(with), func(object *unstructured.Unstructured) bool {
			return slices.ContainsFunc(all, func(base *unstructured.Unstructured) bool {
				return base.GetKind() == object.GetKind() && base.GetName() == object.GetName()
			})
		})
		err = errors.Join(err, renderErr,
			g.writeObjects("manifests/components/"+component.Name+"/resources.yaml", added))
		all = with
	}
	return err
}

func (g *generator) writeObjects(path string, list objects) error {
	content := []byte("# " + notice + "\n")
	for _, object := range list {
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		content = append(append(content, "---\n"...), text...)
	}
	return g.write(path, content)
}
