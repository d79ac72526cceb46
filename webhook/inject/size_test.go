package inject_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/poddefaults"
	"github.com/paddock/paddock/webhook/inject"
)

func withSettings(t *testing.T, sizes, defaults string) inject.Injector {
	t.Helper()
	var err error
	configured := injector
	configured.Defaults.Sizes, err = poddefaults.ParseSizes(sizes)
	require.NoError(t, err)
	configured.Defaults.Pod, err = poddefaults.Parse(defaults)
	require.NoError(t, err)
	return configured
}

// amounts is each container's requests and limits, in the order of the resources' names.
func amounts(spec *corev1.PodSpec) (lines []string) {
	plain := strings.NewReplacer(`"`, "", "{", "", "}", "", "cpu", "", "memory", "", ":", "", "ephemeral-storage", "disk=", "a.io/gpu", "gpu=")
	for _, c := range append(spec.InitContainers, spec.Containers...) {
		lines = append(lines, fmt.Sprintf("%s %s %s", c.Name, plain.Replace(toJSON(c.Resources.Requests)), plain.Replace(toJSON(c.Resources.Limits))))
	}
	return lines
}

func TestASizeBoundsEveryContainer(t *testing.T) {
	sized := withSettings(t, "gpu: {runner: {limits: {a.io/gpu: 1}}}", "resources: {limits: {cpu: 9}}")
	const (
		small, prepare, runner = "size: small, ", "paddock-prepare 1,4Gi 1,4Gi", "runner 1,4Gi 1,4Gi"
		docker, noDocker       = "docker 100m,256Mi 1,4Gi", small + "dockerEnabled: false"
		huge                   = "resources: {limits: {cpu: 64, memory: 1Ti, a.io/gpu: 8}, claims: [{name: gpu}]}"
		relay                  = " 100m,512Mi 1,1Gi"
	)
	for name, c := range map[string]struct {
		config, spec string
		want         []string
	}{
		"nothing set": {small, "", []string{docker, prepare, runner}},
		"a template that asks for more": {
			small, "resources: {limits: {cpu: 64}}, resourceClaims: [{name: gpu}], containers: [{name: runner, " + huge + "}, {name: docker, " + huge + "}]",
			[]string{docker, prepare, runner},
		},
		"or for less":           {small, "containers: [{name: docker, resources: {limits: {cpu: 1m}}}]", []string{docker, prepare, runner}},
		"storage is the team's": {noDocker, runnerWith("resources: {requests: {ephemeral-storage: 9Gi}}"), []string{"paddock-prepare 1,disk=9Gi,4Gi 1,4Gi", "runner 1,disk=9Gi,4Gi 1,4Gi"}},
		"a daemon of its own":   {noDocker, "containers: [{name: buildkit, " + huge + "}]", []string{prepare, runner, "buildkit 100m,256Mi 1,4Gi"}},
		"an init container":     {noDocker, "initContainers: [{name: own, " + huge + "}]", []string{"own 1,4Gi 1,4Gi", prepare, runner}},
		"a modest sidecar leaves the rest to Docker": {
			small, "containers: [{name: logs, resources: {limits: {cpu: 100m, memory: 1Gi}}}]",
			[]string{"docker 50m,128Mi 900m,3Gi", prepare, runner, "logs 50m,128Mi 100m,1Gi"},
		},
		"a limit of zero is none": {
			small, "containers: [{name: logs, resources: {limits: {cpu: 0, memory: 0}}}]",
			[]string{"docker 50m,128Mi 500m,2Gi", prepare, runner, "logs 50m,128Mi 500m,2Gi"},
		},
		"a device is not doubled": {"size: gpu", "", []string{"docker 100m,256Mi 2,8Gi", "paddock-prepare gpu=1,2,8Gi gpu=1,2,8Gi", "runner gpu=1,2,8Gi gpu=1,2,8Gi"}},
		"kubernetes mode":         {"size: gpu, containerMode: kubernetes", "", []string{"paddock-prepare" + relay, "runner" + relay}},
		"hooks 0.7 reserve the size, whatever has that name": {
			"size: medium, " + official + ", " + hooks, "initContainers: [{name: paddock-reserve, " + huge + "}]",
			[]string{"paddock-reserve 2,8Gi 2,8Gi", "paddock-register" + relay, "runner" + relay},
		},
		"that name spares nothing elsewhere": {noDocker, "containers: [{name: paddock-reserve, " + huge + "}]", []string{prepare, runner, "paddock-reserve 100m,256Mi 1,4Gi"}},
		"a complete template":                {small + "registration: ScaleSet, route: {url: 'https://github.com'}", runnerWith(huge), []string{runner}},
	} {
		spec := injectedBy(t, sized, c.config, c.spec)
		assert.Equal(t, c.want, amounts(spec), name)
		assert.Nil(t, spec.Resources, name)
		assert.NotContains(t, strings.ToLower(toJSON(spec)), `claims":`, name)
	}
}

func TestASizesNodesBeatTheTemplatesWhichBeatTheDefaults(t *testing.T) {
	sized := withSettings(t, "arm: {nodeSelector: {arch: size}, tolerations: [{key: size}], runtimeClassName: size}",
		"{nodeSelector: {arch: default, pool: default, zone: default}, runtimeClassName: default}")
	const own = "nodeSelector: {arch: own, zone: own}, tolerations: [{key: own}], runtimeClassName: own, overhead: {cpu: 1}"
	spec := injectedBy(t, sized, "size: arm", own)
	assert.Equal(t, map[string]string{"arch": "size", "pool": "default", "zone": "own"}, spec.NodeSelector)
	assert.Equal(t, []corev1.Toleration{{Key: "own"}, {Key: "size"}}, spec.Tolerations)
	assert.Nil(t, spec.Overhead)
	assert.Equal(t, []string{"size", "own", "default"}, []string{
		*spec.RuntimeClassName, *injectedBy(t, sized, "size: small", own).RuntimeClassName, *injectedBy(t, sized, "", "").RuntimeClassName,
	})
}

func TestOnlyAPodThatGotItsSizeHasTheLabelAndHandsItToTheHooks(t *testing.T) {
	for size, want := range map[string][2]string{"small": {"small", `"limits":{"cpu":"1","memory":"4Gi"}`}, "unknown": {"", `"cpu":"64"`}, "''": {"", `"cpu":"64"`}} {
		config, err := v1alpha1.ParseConfig("{repository: a/b, containerMode: kubernetes, jobPodTemplate: {resources: {limits: {cpu: 64}}}, size: " + size + "}")
		require.NoError(t, err)
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelSize: "forged"}}}
		withSettings(t, "", "").Inject(pod, config)
		assert.Equal(t, want[0], pod.Labels[v1alpha1.LabelSize])
		assert.Contains(t, pod.Annotations[v1alpha1.AnnotationJobPodTemplate], want[1])
		assert.Equal(t, "64", config.JobPodTemplate.Resources.Limits.Cpu().String(), "the config is left as it was")
	}
}

func TestTheDefaultResourcesAndVariablesReachDocker(t *testing.T) {
	given := withSettings(t, "", "{resources: {limits: {memory: 2Gi, a.io/gpu: 1}}, env: [{name: A, value: default}, {name: B, value: default}, {name: RUNNER_REPO, value: default}]}")
	spec := injectedBy(t, given, selfRegistering, runnerWith("env: [{name: B, value: $(A)}]"))
	assert.Equal(t, []string{"docker 100m 2Gi", "runner 100m gpu=1,2Gi"}, amounts(spec))
	runner, docker := &spec.Containers[0], initContainer(spec, "docker")
	assert.Equal(t, []string{"A", "$(A)", "acme/app", "default"}, []string{runner.Env[0].Name, env(runner)["B"], env(runner)["RUNNER_REPO"], env(docker)["B"]})
}

func TestTheDefaultSecurityContextStopsNoPod(t *testing.T) {
	secured := withSettings(t, "", "securityContext: {runAsNonRoot: true, fsGroup: 5}")
	for fields, want := range map[string][2]string{
		"": {`{"runAsNonRoot":true,"fsGroup":5}`, `{"runAsUser":1001}`},
		"securityContext: {fsGroup: 6, runAsUser: 7}": {`{"runAsUser":7,"runAsNonRoot":true,"fsGroup":6}`, "null"},
		runnerWith("securityContext: {runAsUser: 0}"): {`{"fsGroup":5}`, `{"runAsUser":0}`},
		"os: {name: windows}":                         {"null", "null"},
	} {
		spec := injectedBy(t, secured, "dockerEnabled: false", fields)
		assert.Equal(t, want, [2]string{toJSON(spec.SecurityContext), toJSON(spec.Containers[0].SecurityContext)}, fields)
	}
	assert.Contains(t, toJSON(initContainer(injectedBy(t, secured, root, ""), "docker").SecurityContext), `"runAsUser":0,"runAsGroup":0,"runAsNonRoot":false`)
}
