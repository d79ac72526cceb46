package harness

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/paddock/paddock/e2e/tools"
	"github.com/paddock/paddock/internal/cli/manifest"
)

// RenderChart runs helm template. Each value is an argument of --set.
func RenderChart(
	ctx context.Context, release, namespace string, values ...string,
) ([]*unstructured.Unstructured, error) {
	return Today().renderChart(ctx, release, namespace, values)
}

func (v Version) renderChart(
	ctx context.Context, release, namespace string, values []string,
) ([]*unstructured.Unstructured, error) {
	args := []string{"template", release, v.chart(), "-n", namespace, "--kube-version", tools.KubernetesVersion()}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	stored, _ := renderings.Load(fmt.Sprintf("%q", args))
	output, isKnown := stored.([]byte)
	if !isKnown {
		var err error
		if output, err = tools.Output(ctx, "helm", args...); err != nil {
			return nil, err
		}
		renderings.Store(fmt.Sprintf("%q", args), output)
	}
	return Decode(output)
}

// renderings hold what helm has printed, by its arguments. Most installations in memory have the same.
var renderings sync.Map

// Decode reads a stream of objects.
func Decode(text []byte) ([]*unstructured.Unstructured, error) {
	documents, err := manifest.Read(bytes.NewReader(text))
	objects := make([]*unstructured.Unstructured, len(documents))
	for i := 0; i < len(documents) && err == nil; i++ {
		objects[i] = &unstructured.Unstructured{}
		err = objects[i].UnmarshalJSON(documents[i].JSON)
	}
	return objects, err
}

// Component is a kustomize component, and the chart values that it stands for.
type Component struct {
	Name   string
	Values []string
}

// Components are in an order in which each needs only those before it.
func Components() []Component {
	return []Component{
		{"receiver", []string{"githubWebhookServer.enabled=true"}},
		{
			"ingress", []string{
				"githubWebhookServer.ingress.enabled=true",
				"githubWebhookServer.ingress.hosts[0].host=hooks.example.com",
			},
		},
		{"hooks-account", []string{"rbac.allowGrantingKubernetesContainerModePermissions=true"}},
		{"scale-sets", []string{ScaleSets}},
		{
			"monitoring", []string{
				"metrics.serviceMonitor.enable=true", "metrics.prometheusRule.enable=true",
				"metrics.dashboard.enable=true",
			},
		},
	}
}
