package v1alpha1

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func stored(t *testing.T, spec, status string) []byte {
	t.Helper()
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{metadata: {name: ci, finalizers: [f]}, spec: {%s}, status: {%s}}", spec, status))
	require.NoError(t, err)
	return data
}

func TestAnUnreadableObjectSpoilsNoList(t *testing.T) {
	for spec, want := range map[string]string{
		"minReadySeconds: 3000000000":           "spec.minReadySeconds: Invalid value: write a whole number from -2147483648 to 2147483647",
		"volumeSizeLimit: '1e-2000000000'":      "spec.volumeSizeLimit: Invalid value: write a quantity",
		"volumeSizeLimit: '1e1.5'":              "spec.volumeSizeLimit: Invalid value: write a quantity",
		"effectiveTime: '2030-01-01t00:00:00z'": "spec.effectiveTime: Invalid value: write a time",
		"labels: {a: hunter2}":                  "spec.labels: Invalid value: write a list",
		"template: {spec: {containers: [{name: a}, {readinessProbe: {tcpSocket: {port: 3000000000}}}]}}": "spec.template.spec.containers[1].readinessProbe.tcpSocket.port",
		"template: {spec: {containers: [{resources: {limits: {cpu: '1e2000000000'}}}]}}":                 "resources.limits[cpu]",
		"template: {spec: {containers: [{env: [{name: a, value: [hunter2]}]}]}}":                         "env[0].value: Invalid value: write text",
	} {
		var list RunnerSetList
		require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"items": [%s, %s]}`,
			stored(t, "repository: acme/app, replicas: 3, "+spec, "busyReplicas: 2"), stored(t, "repository: acme/app", "")), &list), spec)
		bad, good := list.Items[0], list.Items[1]
		assert.Equal(t, RunnerSetSpec{Replicas: new(int32(3))}, bad.Spec, "only the count is kept")
		assert.Equal(t, good.ObjectMeta, bad.ObjectMeta)
		assert.EqualValues(t, 2, bad.Status.BusyReplicas)
		findings := bad.Validate(Policy{})
		assert.True(t, findings.Unreadable)
		require.Len(t, findings.Errors, 1)
		assert.ErrorContains(t, findings.Errors[0], want)
		assert.NotContains(t, findings.Errors[0].Error(), "hunter2")
		assert.Nil(t, good.Unreadable)
		assert.Equal(t, "acme/app", good.Spec.Repository)

		require.NoError(t, json.Unmarshal(stored(t, "repository: acme/app", ""), &bad))
		assert.Equal(t, good, bad, "nothing of an earlier decoding stays")
	}
}

func TestAPoolWithAnUnreadableCountKeepsItsSize(t *testing.T) {
	for status, want := range map[string]int32{"desiredReplicas: 7, replicas: 9": 7, "replicas: 9": 9, "": 0} {
		var deployment RunnerDeployment
		require.NoError(t, json.Unmarshal(stored(t, "replicas: 3000000000", status), &deployment))
		assert.Equal(t, "spec.replicas", deployment.Unreadable.Field)
		assert.Equal(t, want, *deployment.Spec.Replicas)
	}
}

func TestAnUnreadableRunnerSetKeepsItsPolicyForClaims(t *testing.T) {
	var set RunnerSet
	require.NoError(t, json.Unmarshal(stored(t, "minReadySeconds: 3000000000, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}", ""), &set))
	require.NotNil(t, set.Unreadable)
	assert.EqualValues(t, "Delete", set.Spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted)
}

// With the status hook, a job can write its Runner's status.
func TestAnUnreadableStatusCountsAsNone(t *testing.T) {
	var runner Runner
	require.NoError(t, json.Unmarshal(stored(t, "repository: acme/app", "phase: Idle, conditions: [{lastTransitionTime: soon}]"), &runner))
	assert.Nil(t, runner.Unreadable)
	assert.Equal(t, "acme/app", runner.Spec.Repository)
	assert.Zero(t, runner.Status)
}

func TestTextMayLookLikeAHugeQuantity(t *testing.T) {
	var runner Runner
	require.NoError(t, json.Unmarshal(stored(t, "group: '1e234567', nodeSelector: {commit: '12e45678'}, unknown: '1e-2000000000'", ""), &runner))
	assert.Nil(t, runner.Unreadable)
	assert.Equal(t, "1e234567", runner.Spec.Group)
}

func TestManifestsAreStillReadStrictly(t *testing.T) {
	strict, err := UnmarshalStrict(stored(t, "lables: [a]", ""), &Runner{})
	require.NoError(t, err)
	require.Len(t, strict, 1)
	assert.ErrorContains(t, strict[0], `unknown field "spec.lables"`)
	_, err = UnmarshalStrict(stored(t, "scaleUpTriggers: [{duration: 1 day}]", ""), &HorizontalRunnerAutoscaler{})
	assert.ErrorContains(t, err, "spec.scaleUpTriggers[0].duration: Invalid value: write a duration")
}
