package poddefaults

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestMistakesInSizesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"gpu: {resources: {}}":                                `unknown field "gpu.resources"; a size's fields are runner,`,
		"GPU: {}":                                             "lower-case letters",
		strings.Repeat("x", 25) + ": {}":                      "at most 24",
		strings.Repeat("#", 129<<10):                          "shorten it to 131072",
		"{a: {}, a: {}}":                                      `"a" already set`,
		"a: {job: {limits: {cpu: lots}}}":                     "job.limits[cpu]",
		"a: {runner: {requests: {cpu: 2}, limits: {cpu: 1}}}": "a.runner.requests[cpu]: Invalid value: \"2\": it is above the limit",
		"a: {docker: {limits: {memory: 0}}}":                  "above zero",
		"a: {runner: {limits: {gpu: 1}}}":                     "no such resource",
		"a: {runner: {limits: {nvidia.com/gpu: 0.5}}}":        "whole number",
		"a: {runner: {limits: {cpu: '1e-2000000000'}}}":       "runner.limits[cpu]",
		"a: {runner: {claims: [{name: x}]}}":                  "only requests and limits",
		"a: {tolerations: [{key: a, effect: noschedule}]}":    "a.tolerations[0].effect",
		"a: {nodeSelector: {a: b c}}":                         "a.nodeSelector",
		"a: {runtimeClassName: Kata}":                         "a.runtimeClassName",
		"a: {price: '1.5'}":                                   "the quotes make this text",
		"a: {price: $2}":                                      "write a number",
		"a: {price: -1}":                                      "not negative",
		"[small, large]":                                      "Invalid value",
	} {
		catalog, err := ParseSizes(text)
		assert.ErrorContains(t, err, want)
		assert.Nil(t, catalog)
	}
}

func TestWhatADefinitionLeavesOutIsFilledIn(t *testing.T) {
	catalog, err := ParseSizes(`{small: null, medium: {runner: {limits: {cpu: 3}}}, large: {nodeSelector: {pool: big}},
		gpu: {job: {limits: {nvidia.com/gpu: 1}}}, both: {runner: {limits: {cpu: 1, memory: 1Gi}}, job: {requests: {cpu: 5}}, docker: {limits: {memory: 2Gi}}}}`)
	require.NoError(t, err)
	assert.Equal(t, []string{"both", "gpu", "large", "medium"}, catalog.Names())
	text := func(list corev1.ResourceList) string {
		data, _ := json.Marshal(list)
		return strings.NewReplacer(`"`, "", "{", "", "}", "").Replace(string(data))
	}
	const docker, hooks, plain = v1alpha1.ModeDockerSidecar, v1alpha1.ModeKubernetes, v1alpha1.ModeNoDocker
	for _, c := range []struct {
		name           string
		mode           v1alpha1.Mode
		room, requests string
	}{
		{"medium", plain, "cpu:3,memory:8Gi", "cpu:3,memory:8Gi"},
		{"large", docker, "cpu:4,memory:16Gi", "cpu:4100m,memory:16640Mi"},
		{"large", hooks, "cpu:4,memory:16Gi", "cpu:4100m,memory:16896Mi"},
		{"gpu", plain, "cpu:2,memory:8Gi,nvidia.com/gpu:1", "cpu:2,memory:8Gi,nvidia.com/gpu:1"},
		{"gpu", hooks, "cpu:2,memory:8Gi,nvidia.com/gpu:1", "cpu:2100m,memory:8704Mi,nvidia.com/gpu:1"},
		{"both", docker, "cpu:1,memory:1Gi", "cpu:1100m,memory:3Gi"},
		{"both", hooks, "cpu:5,memory:8Gi", "cpu:6,memory:9Gi"},
	} {
		size := catalog[c.name]
		assert.Equal(t, []string{c.room, c.requests}, []string{text(size.Room(c.mode)), text(size.Requests(c.mode))}, "%s %s", c.name, c.mode)
		assert.Equal(t, c.requests, text(size.In(c.mode).Requests(c.mode)), "filling in twice changes nothing")
	}
}
