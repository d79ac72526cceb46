package runnerpod

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestAnyTextBecomesALabelsValue(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "acme/app": "acme_app", "Build & test (main)": "Build_test_main", ".github/workflows/ci.yml": "github_workflows_ci.yml",
	} {
		assert.Equal(t, want, labelValue(text))
	}
	long := strings.Repeat("a", 70)
	for one, other := range map[string]string{"构建": "测试", "***": "???", long + "1": long + "2", "ci ✅": "ci ❌"} {
		assert.NotEqual(t, labelValue(one), labelValue(other))
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a._/ -]{50,90}`)).Draw(t, "text")
		assert.Empty(t, validation.IsValidLabelValue(labelValue(text)))
		assert.Equal(t, text == "", labelValue(text) == "")
	})
}

func TestJobLabelsGoWithTheJob(t *testing.T) {
	pod, busy := &corev1.Pod{}, JobLabels{HasJob: true, Repository: "acme/app"}
	assert.Empty(t, JobLabels{}.Changes(pod))
	pod.Labels = busy.Changes(pod)
	assert.Equal(t, map[string]string{v1alpha1.LabelHasJob: "true", v1alpha1.LabelRepository: "acme_app"}, pod.Labels)
	assert.Empty(t, busy.Changes(pod))
	assert.Equal(t, Changes{v1alpha1.LabelHasJob: "", v1alpha1.LabelRepository: ""}, JobLabels{}.Changes(pod))
}

func TestTheCacheKnowsWhatAPodRequests(t *testing.T) {
	pod := &corev1.Pod{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(`{status: {phase: Failed}, spec: {nodeName: node, overhead: {cpu: 100m},
		initContainers: [
			{name: prepare, resources: {requests: {memory: 8Gi}}},
			{name: docker, restartPolicy: Always, resources: {requests: {cpu: 1, memory: 1Gi}, limits: {memory: 6Gi}}}],
		containers: [{name: runner, resources: {requests: {cpu: 2, memory: 2Gi, nvidia.com/gpu: 1}, limits: {memory: 4Gi}}}]}}`), pod))
	for range 3 { // A cache may trim a pod twice.
		requests, limit := Requests(pod), MemoryLimit(pod)
		assert.Equal(t, []string{"3100m", "8Gi", "1", "6Gi"},
			[]string{requests.Cpu().String(), requests.Memory().String(), requests.Name("nvidia.com/gpu", "").String(), limit.String()})
		Trim(pod)
	}
}
