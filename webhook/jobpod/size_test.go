package jobpod

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/poddefaults"
)

func TestAJobPodGetsItsRunnersSizeAndTheDefaults(t *testing.T) {
	const (
		gpu      = "gpu: {job: {limits: {cpu: 4, memory: 8Gi, a.io/gpu: 1}}, nodeSelector: {pool: gpu}, runtimeClassName: nvidia}"
		full     = "resources: {requests: {cpu: 4, memory: 8Gi, a.io/gpu: 1}, limits: {cpu: 4, memory: 8Gi, a.io/gpu: 1}}"
		onClaim  = "volumes: [{name: work, persistentVolumeClaim: {claimName: w}}], "
		placed   = "nodeSelector: {pool: gpu}, runtimeClassName: nvidia, "
		defaults = "{env: [{name: A, value: b}], runtimeClassName: gvisor, securityContext: {runAsNonRoot: true}}"
	)
	half := func(cpu string) string {
		return "resources: {requests: {cpu: " + cpu + ", memory: 128Mi}, limits: {cpu: 2, memory: 4Gi}}"
	}
	for name, c := range map[string]struct{ sizes, defaults, runner, limits, pod, want string }{
		"services share what Docker would have": {
			sizes: gpu, pod: "initContainers: [{name: fs-init}], containers: [{name: job, resources: {limits: {cpu: 64}}}, {name: db}, {name: queue}]",
			want: placed + "initContainers: [{name: fs-init, " + full + "}], containers: [{name: job, " + full + "}, {name: db, " + half("50m") + "}, {name: queue, " + half("50m") + "}]",
		},
		"a LimitRange's minimum holds": {
			sizes: gpu, limits: "min: {cpu: 200m}", pod: "containers: [{name: job}, {name: db}, {name: queue}]",
			want: placed + "containers: [{name: job, " + full + "}, {name: db, " + half("200m") + "}, {name: queue, " + half("200m") + "}]",
		},
		"on its runner's node it asks for no room": {
			sizes: gpu, pod: onClaim + "containers: [{name: job}]",
			want: onClaim + "runtimeClassName: nvidia, containers: [{name: job, resources: {requests: {cpu: 0, memory: 0, a.io/gpu: 1}, limits: {cpu: 4, memory: 8Gi, a.io/gpu: 1}}}]",
		},
		"the defaults": {
			defaults: defaults, pod: "containers: [{name: job}, {name: db}]",
			want: "runtimeClassName: gvisor, securityContext: {runAsNonRoot: true, runAsUser: 1001}, containers: [{name: job, env: [{name: A, value: b}]}, {name: db}]",
		},
		"the team's own win": {
			defaults: defaults, runner: "runtimeClassName: kata", pod: "securityContext: {runAsUser: 0}, containers: [{name: job, env: [{name: A}]}]",
			want: "runtimeClassName: kata, securityContext: {runAsUser: 0}, containers: [{name: job, env: [{name: A}]}]",
		},
	} {
		surroundings := Surroundings{
			Runner:      decode[corev1.PodSpec](t, "containers: [{name: runner}], "+c.runner),
			LimitRanges: []corev1.LimitRange{{Spec: *decode[corev1.LimitRangeSpec](t, "limits: [{"+c.limits+"}]")}},
		}
		catalog, err := poddefaults.ParseSizes(c.sizes)
		require.NoError(t, err)
		surroundings.Size = catalog.Of(&v1alpha1.RunnerConfig{Size: "gpu", ContainerMode: "kubernetes"})
		surroundings.Defaults, err = poddefaults.Parse(c.defaults)
		require.NoError(t, err)
		pod := decode[corev1.PodSpec](t, c.pod)
		want, _ := json.Marshal(decode[corev1.PodSpec](t, "automountServiceAccountToken: false, "+c.want))
		for range 2 { // Admission may call twice.
			surroundings.Fit(pod)
			got, _ := json.Marshal(pod)
			assert.JSONEq(t, string(want), string(got), name)
		}
	}
}
