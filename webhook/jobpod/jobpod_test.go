package jobpod

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func decode[T any](t *testing.T, fields string) *T {
	t.Helper()
	value := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+fields+"}"), value))
	return value
}

func TestFit(t *testing.T) {
	const (
		runner     = "containers: [{name: runner, resources: {requests: {cpu: 50m}, limits: {cpu: 1}}}], "
		job        = "containers: [{name: job}], "
		onClaim    = "nodeName: a, volumes: [{name: work, persistentVolumeClaim: {claimName: w}}], "
		placed     = "nodeSelector: {pool: ci}, tolerations: [{key: ci}], imagePullSecrets: [{name: mirror}], "
		reserve    = "initContainers: [{name: paddock-reserve, resources: {requests: {cpu: 2}}}], "
		large      = "containers: [{name: job, resources: {requests: {cpu: 2}, limits: {cpu: 2}}}], "
		token      = "containers: [{name: job, volumeMounts: [{name: kube-api-access-x1, mountPath: /t}]}], volumes: [{name: kube-api-access-x1}], "
		restricted = "seccompProfile: {type: RuntimeDefault}, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}"
	)
	jobWith := func(fields string) string { return "containers: [{name: job, " + fields + "}], " }
	for name, c := range map[string]struct{ runner, level, quota, limits, pod, want string }{
		"nothing would refuse it": {level: "baseline", quota: "hard: {pods: 9}", pod: job, want: job},

		"it follows its runner":        {runner: placed, pod: job, want: job + placed},
		"unless it has its own place":  {runner: "nodeSelector: {pool: ci}", pod: job + "nodeSelector: {a: b}", want: job + "nodeSelector: {a: b}"},
		"or needs a device":            {runner: "nodeSelector: {pool: ci}", pod: jobWith("resources: {limits: {a.io/gpu: 1}}"), want: jobWith("resources: {limits: {a.io/gpu: 1}}")},
		"or is on that node already":   {runner: placed, pod: job + onClaim, want: job + onClaim + "tolerations: [{key: ci}]"},
		"reserved room is used":        {runner: reserve, pod: large + onClaim, want: jobWith("resources: {requests: {cpu: 0}, limits: {cpu: 2}}") + onClaim},
		"but not from another node":    {runner: reserve, pod: large, want: large},
		"nor where none was reserved":  {pod: large + onClaim, want: large + onClaim},
		"a LimitRange's minimum holds": {runner: reserve, limits: "min: {cpu: 10m}", pod: large + onClaim, want: jobWith("resources: {requests: {cpu: 10m}, limits: {cpu: 2}}") + onClaim},
		"and so does its ratio": {
			runner: reserve, limits: "maxLimitRequestRatio: {cpu: 4}", pod: large + onClaim, want: jobWith("resources: {requests: {cpu: 500m}, limits: {cpu: 2}}") + onClaim,
		},

		"a quota gets only what it asks for": {quota: "hard: {cpu: 9}", pod: job, want: jobWith("resources: {requests: {cpu: 50m}}")},
		"a limit brings a request, and an init container follows the job": {
			quota: "hard: {limits.cpu: 9}", pod: "initContainers: [{name: fs-init}], containers: [{name: job, resources: {requests: {cpu: 3}}}, {name: db}]",
			want: `initContainers: [{name: fs-init, resources: {requests: {cpu: 3}, limits: {cpu: 3}}}],
				containers: [{name: job, resources: {requests: {cpu: 3}, limits: {cpu: 3}}}, {name: db, resources: {requests: {cpu: 50m}, limits: {cpu: 1}}}]`,
		},
		"an unscheduled pod asks for no room": {quota: "hard: {cpu: 9}", pod: job + onClaim, want: jobWith("resources: {requests: {cpu: 0}}") + onClaim},
		"the runner came before the quota":    {quota: "hard: {memory: 9Gi}", pod: job, want: jobWith("resources: {requests: {memory: 128Mi}}")},
		"a quota for other pods":              {quota: "hard: {cpu: 9}, scopes: [Terminating]", pod: job, want: job},
		"a quota for pods with resources":     {quota: "hard: {cpu: 9}, scopes: [NotBestEffort]", pod: job, want: job},
		"a quota for its class": {
			quota: "hard: {cpu: 9}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [ci]}]}",
			pod:   job + "priorityClassName: ci", want: jobWith("resources: {requests: {cpu: 50m}}") + "priorityClassName: ci",
		},

		"restricted, as the runner's user": {
			level: "restricted", runner: "securityContext: {runAsUser: 7}", pod: job, want: jobWith("securityContext: {runAsNonRoot: true, runAsUser: 7, " + restricted + "}"),
		},
		"restricted, with a user of its own": {
			level: "restricted", pod: job + "securityContext: {runAsNonRoot: true}", want: jobWith("securityContext: {"+restricted+"}") + "securityContext: {runAsNonRoot: true}",
		},
		"the default account's token goes": {pod: token, want: job},
		"a named account's stays":          {pod: token + "serviceAccountName: job", want: token + "serviceAccountName: job"},
		"and one that is asked for": {
			pod: token + "serviceAccountName: default, automountServiceAccountToken: true", want: token + "serviceAccountName: default, automountServiceAccountToken: true",
		},
		"a service's port": {level: "baseline", pod: jobWith("ports: [{containerPort: 5432, hostPort: 5432}]"), want: jobWith("ports: [{containerPort: 5432}]")},
	} {
		surroundings := Surroundings{
			Runner: decode[corev1.PodSpec](t, runner+c.runner), PodSecurity: c.level,
			Quotas:      []corev1.ResourceQuota{{Spec: *decode[corev1.ResourceQuotaSpec](t, c.quota)}},
			LimitRanges: []corev1.LimitRange{{Spec: *decode[corev1.LimitRangeSpec](t, "limits: [{"+c.limits+"}]")}},
		}
		pod := decode[corev1.PodSpec](t, c.pod)
		wanted := decode[corev1.PodSpec](t, c.want)
		if wanted.ServiceAccountName == "" {
			wanted.AutomountServiceAccountToken = new(false)
		}
		want, _ := json.Marshal(wanted)
		for range 2 { // Admission may call twice.
			surroundings.Fit(pod)
			got, _ := json.Marshal(pod)
			assert.JSONEq(t, string(want), string(got), name)
		}
	}
}
