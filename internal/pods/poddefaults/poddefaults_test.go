package poddefaults

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"nodeSelectors: {a: b}":                                                   `unknown field "nodeSelectors"`,
		"labels: {a: b c}":                                                        "labels: Invalid value",
		"labels: {actions.summerwind.dev/runner: 'true'}":                         "Paddock's own",
		"resources: {requests: {cpu: lots}}":                                      "resources.requests",
		"resources: {requests: {cpu: 2}, limits: {cpu: 1}}":                       "above the limit",
		"tolerations: [{key: a, operator: exists}]":                               "tolerations[0].operator",
		"tolerations: [{key: a, effect: noschedule}]":                             "tolerations[0].effect",
		"proxy: {https: 'http://user:hunter2@proxy'}":                             "without a password",
		"proxy: {http: 'proxy:3128'}":                                             "give a URL",
		"resources: {requests: {memroy: 1Gi}}":                                    "no such resource",
		"resources: {limits: {cpu: -1}}":                                          "not negative",
		"resources: {requests: {nvidia.com/gpu: 1}}":                              "needs a limit",
		"tolerations: [{key: a b}]":                                               `tolerations[0]: Invalid value: "a b"`,
		"env: [{name: 'A=hunter2'}]":                                              "env[0].name",
		"env: [{name: A}, {name: A}]":                                             "env[1].name: Duplicate",
		"env: [{name: A, value: hunter2, valueFrom: {fieldRef: {fieldPath: a}}}]": "either a value or one source",
		"runtimeClassName: gVisor":                                                "runtimeClassName: Invalid",
		"securityContext: {privileged: true}":                                     `unknown field "securityContext.privileged"`,
		"securityContext: {fsGroup: -1}":                                          "securityContext.fsGroup",
		"securityContext: {runAsNonRoot: true, runAsUser: 0}":                     "0 is root",
		"securityContext: {seccompProfile: {type: default}}":                      `"RuntimeDefault"`,
		"caBundle: /etc/ca.pem":                                                   "as PEM text",
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAPodsOwnValuesWinKeyByKey(t *testing.T) {
	defaults, err := Parse(`{nodeSelector: {pool: ci, zone: a, arch: x}, tolerations: [{key: ci}, {key: spot}], priorityClassName: low,
		resources: {requests: {cpu: 1, memory: 1Gi}, limits: {memory: 2Gi}}, labels: {cost: ci, team: none}, proxy: {http: "http://p/$(X)", noProxy: a}}`)
	require.NoError(t, err)
	const affinity = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone}]}]}}}"
	var pod, want corev1.Pod
	require.NoError(t, yaml.UnmarshalStrict([]byte(`{metadata: {labels: {team: web}}, spec: {priority: 0, nodeSelector: {pool: gpu}, `+affinity+`,
		tolerations: [{key: spot, value: own}], containers: [{resources: {limits: {cpu: 100m}}, env: [{name: no_proxy, value: own}]}]}}`), &pod))
	require.NoError(t, yaml.UnmarshalStrict([]byte(`{metadata: {labels: {team: web, cost: ci}, annotations: {}}, spec: {priorityClassName: low, nodeSelector: {pool: gpu, arch: x}, `+affinity+`,
		tolerations: [{key: spot, value: own}, {key: ci}], containers: [{resources: {requests: {memory: 1Gi}, limits: {cpu: 100m, memory: 2Gi}},
		env: [{name: no_proxy, value: own}, {name: HTTP_PROXY, value: "http://p/$$(X)"}, {name: http_proxy, value: "http://p/$$(X)"}]}]}}`), &want))
	for range 2 {
		defaults.Schedule(&pod.Spec)
		defaults.Provide(&pod.Spec, &pod.Spec.Containers[0])
		defaults.Label(&pod.ObjectMeta)
		defaults.Connect(&pod, &pod.Spec.Containers[0])
		assert.Equal(t, want, pod)
	}
}
