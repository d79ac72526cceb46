package v1alpha1

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func poolWithSizes(t *testing.T, name, fields string) *RunnerSet {
	data, err := yaml.YAMLToJSON([]byte("{metadata: {name: " + name + ", labels: {app.kubernetes.io/instance: argo}, " +
		"annotations: {argocd.argoproj.io/tracking-id: argo}}, spec: {organization: acme, " + fields + "}}"))
	require.NoError(t, err)
	set := &RunnerSet{}
	require.NoError(t, json.Unmarshal(data, set))
	require.Nil(t, set.Unreadable)
	return set
}

func TestEachSizeHasALabelThatNoOtherHas(t *testing.T) {
	for fields, want := range map[string]struct {
		set    string
		labels []string
	}{
		"autoscaling: {maxReplicas: 1}":                                     {set: "ci-large"},
		"autoscaling: {maxReplicas: 1}, scaleSetName: web, labels: [linux]": {set: "web-large", labels: []string{"linux"}},
		"autoscaling: {maxReplicas: 1}, registration: JIT":                  {labels: []string{"ci-large"}},
		"labels: [fast]": {labels: []string{"fast", "ci-large"}},
	} {
		pool := poolWithSizes(t, "ci", "sizes: [small, large], "+fields)
		before := pool.DeepCopy()
		large := pool.OfSize("large")
		assert.Equal(t, want.set, large.Config().ScaleSetName, fields)
		assert.Equal(t, want.labels, large.Config().Labels, fields)
		assert.Equal(t, []string{"ci-large", "ci", "large"}, []string{large.Name, large.SizeOf(), large.Spec.Size})
		assert.Equal(t, map[string]string{LabelSizeOf: "ci"}, large.Labels)
		assert.Empty(t, large.Annotations)
		assert.Equal(t, before, pool)
	}
}

func TestASizeHasThePoolsBoundsExceptForItsOwn(t *testing.T) {
	const window = `{"endTime":"2030-01-01T09:00:00Z","minReplicas":5,"startTime":"2030-01-01T00:30:00+02:00"}`
	pool := poolWithSizes(t, "ci", "sizes: [small, large, gpu], autoscaling: {minReplicas: 2, maxReplicas: 20, scheduledOverrides: ["+window+"], "+
		"perSize: {large: {minReplicas: 0, priority: 3}, gpu: {maxReplicas: 4, scheduledOverrides: []}}}")
	for size, want := range map[string]string{
		"small": `{"minReplicas": 2, "maxReplicas": 20, "scheduledOverrides": [` + window + `]}`,
		"large": `{"minReplicas": 0, "maxReplicas": 20, "priority": 3, "scheduledOverrides": [` + window + `]}`,
		"gpu":   `{"minReplicas": 2, "maxReplicas": 4}`,
	} {
		got, err := json.Marshal(pool.OfSize(size).Spec.Autoscaling)
		require.NoError(t, err)
		assert.JSONEq(t, want, string(got), size)
	}
}

func TestFindingsAboutSizesNameThePoolsOwnFields(t *testing.T) {
	rules := Policy{
		Namespace: "team", AllowedScopes: AllScopes(), Sizes: []string{"gpu", "large", "small"}, AllowedSizes: Patterns{"small", "large"},
		MaxRunners: new(5),
	}
	const scaled = "sizes: [small, large], autoscaling: "
	for _, c := range []struct{ name, fields, says string }{
		{"ci", scaled + "{maxReplicas: 3}", ""},
		{"ci", scaled + "{perSize: {small: {maxReplicas: 1}, large: {maxReplicas: 1}}}", ""},
		{"ci", scaled + "{}", "spec.autoscaling.maxReplicas: Required"},
		{"ci", scaled + "{maxReplicas: 3, perSize: {large: {maxReplicas: -1}}}", "spec.autoscaling.perSize[large].maxReplicas: Invalid"},
		{"ci", scaled + "{maxReplicas: 3, perSize: {lrage: {maxReplicas: 1}}}", "spec.autoscaling.perSize[lrage]: Forbidden: the pool has no such size"},
		{"ci", scaled + "{minReplicas: 3, maxReplicas: 3}", "spec.sizes: together they keep 6 runners, and namespace team may have only 5"},
		{"ci", "sizes: [small, huge]", `spec.sizes[1]: Forbidden: there is no size "huge"; the known ones are: gpu, large, small`},
		{"ci", "sizes: [gpu, small]", `spec.sizes[0]: Forbidden: namespace team may not use size "gpu"`},
		{"ci", "sizes: [small, small]", "spec.sizes[1]: Duplicate"},
		{"ci", "sizes: [small, '']", "spec.sizes[1]: Invalid"},
		{"ci", "sizes: [" + strings.Repeat("small, ", MaxSizes) + "large]", "spec.sizes: Too many"},
		{"ci", "sizes: [small], size: large", "spec.size: Forbidden: the pool has sizes"},
		{"ci", "sizes: [small, large], labels: [CI-large]", `spec.labels: Invalid value: "ci-large": every size would get this label`},
		{"ci", "sizes: [small, large], repository: acme/app", "spec"},
		{strings.Repeat("a", 47), "sizes: [small]", "each size adds its own name to the pool's, and with -small: shorten it to 52 characters"},
	} {
		f := poolWithSizes(t, c.name, c.fields).Validate(rules)
		found := f.Warnings
		for _, refusal := range f.Refusals() {
			found = append(found, refusal.Error())
		}
		if c.says == "" {
			assert.Empty(t, found, c.fields)
		} else if assert.Len(t, found, 1, c.fields) {
			assert.Contains(t, found[0], c.says, c.fields)
		}
	}
}
