package placement

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/job"
)

func described(t *testing.T, config, pod string) *Pool {
	var (
		c    v1alpha1.RunnerConfig
		spec corev1.PodSpec
	)
	require.NoError(t, yaml.UnmarshalStrict([]byte("{organization: Acme, "+config+"}"), &c))
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+pod+"}"), &spec))
	return &Pool{Runners: Describe(&c, &spec, []string{"Common"}), Max: 1}
}

func requires(terms string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
}

func term(key, operator, values string) string {
	return "{matchExpressions: [{key: " + key + ", operator: " + operator + ", values: [" + values + "]}]}"
}

func TestThePlatformIsReadFromEveryField(t *testing.T) {
	const arch = "kubernetes.io/arch"
	for _, c := range []struct{ config, pod, system, architecture string }{
		{"", "", "linux", "x64"},
		{"labels: [ARM64]", "", "linux", "arm64"},
		{"", "nodeSelector: {kubernetes.io/arch: arm64, kubernetes.io/os: windows}", "windows", "arm64"},
		{"", "nodeSelector: {beta.kubernetes.io/arch: s390x}", "linux", "s390x"},
		{"", "os: {name: windows}", "windows", "x64"},
		{"", "nodeSelector: {node.kubernetes.io/windows-build: 10.0.20348}", "windows", "x64"},
		{"", requires(term(arch, "In", "arm64")), "linux", "arm64"},
		{"", requires(term(arch, "NotIn", "amd64")), "linux", "arm64"},
		{"", requires(term(arch, "In", "arm64, amd64")), "linux", "x64"},
		{"", requires(term(arch, "In", "arm64") + "," + term("disk", "In", "ssd")), "linux", "x64"},
		{"", requires(term("kubernetes.io/os", "In", "windows")), "windows", "x64"},
		{"", "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: " + term(arch, "In", "arm64") + "}]}}", "linux", "arm64"},
	} {
		assert.ElementsMatch(t, []string{"common", "self-hosted", c.system, c.architecture}, described(t, c.config, c.pod).Labels, c)
	}
}

func TestMatchingKnowsTheImplicitLabels(t *testing.T) {
	runs := func(config string, isPersonal bool, labels ...string) bool {
		return described(t, config, "").CouldRun(&job.Job{Repository: "acme/app", Labels: labels, Personal: isPersonal})
	}
	assert.True(t, runs("labels: [GPU]", false, "Self-Hosted", "linux", "X64", "gpu", "common"))
	assert.False(t, runs("", false, "ubuntu-latest"))
	assert.False(t, runs("", false), "it names a group")
	assert.True(t, runs("group: secure", false))
	assert.False(t, runs("", true, "linux"))
}

func TestThePlainestHardwareIsPreferred(t *testing.T) {
	const gpu = "resources: {limits: {nvidia.com/gpu: 1}}"
	// Each pool in a row comes before all in later rows, though it has more labels.
	rows := [][][2]string{
		{{"", ""}, {"", "nodeSelector: {kubernetes.io/os: linux, topology.kubernetes.io/zone: a, gpu: 'false'}"},
			{"", requires(term("nvidia.com/gpu.present", "DoesNotExist", ""))}, {"", "tolerations: [{key: node.kubernetes.io/not-ready}]"}},
		{{"", "containers: [{name: runner, resources: {requests: {cpu: 2}, limits: {cpu: 64}}}]"}},
		{{"", "containers: [{name: runner, resources: {requests: {cpu: 2, memory: 8Gi}}}]"}},
		{{"", "resources: {requests: {cpu: 3}}"}, {"", "initContainers: [{name: a, resources: {limits: {cpu: 3}}}]"},
			{"", "containers: [{name: runner, resources: {requests: {cpu: 2}}}], initContainers: [{name: a, restartPolicy: Always, resources: {requests: {cpu: 1}}}]"}},
		{{"", "nodeSelector: {pool: large}"}, {"", "tolerations: [{operator: Exists}]"}, {"", "runtimeClassName: kata"}},
		{{"", "os: {name: windows}"}, {"", requires(term("kubernetes.io/arch", "In", "arm64"))}},
		{{"", "containers: [{name: runner, " + gpu + "}]"}, {"", "initContainers: [{name: a, " + gpu + "}]"},
			{"containerMode: kubernetes, jobPodTemplate: {" + gpu + "}", ""}, {"", "resourceClaims: [{name: card}]"},
			{"", "nodeSelector: {cloud.google.com/gke-accelerator: l4}"}, {"", requires(term("karpenter.k8s.aws/instance-gpu-count", "Gt", "'0'"))},
			{"", "tolerations: [{key: nvidia.com/gpu}]"}, {"", "runtimeClassName: nvidia"}},
		{{"", "containers: [{name: runner, resources: {limits: {example.com/card: 8}}}]"}},
	}
	for i, row := range rows[:len(rows)-1] {
		for _, plainer := range row {
			for _, other := range rows[i+1] {
				a, b := described(t, "labels: [one, two], "+plainer[0], plainer[1]), described(t, other[0], other[1])
				assert.Negative(t, compare(a, b), "%s before %s", plainer, other)
				b.Priority = 1
				assert.Positive(t, compare(a, b), "priority comes first")
			}
		}
	}
}

func TestAPoolWithoutALabelOfItsOwnIsShadowed(t *testing.T) {
	open := described(t, "labels: [a]", "")
	assert.True(t, open.Shadows(described(t, "labels: [a], group: secure", "")))
	assert.False(t, open.Shadows(described(t, "labels: [b], group: secure", "")))
	assert.False(t, open.Shadows(described(t, "labels: [a]", "nodeSelector: {pool: large}")), "either can run the job")
}
