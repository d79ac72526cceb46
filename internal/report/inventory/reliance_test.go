package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestTheStepForAJobPodsTokenLeavesAPoolItsOwnHookTemplate(t *testing.T) {
	for variable, want := range map[string]string{
		"OTHER":                                  "^kubectl .*jobPodTemplate",
		"ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE": "^# .*in the pod template that",
	} {
		set := &v1alpha1.RunnerSet{}
		require.NoError(t, yaml.UnmarshalStrict([]byte(`{kind: RunnerSet, metadata: {name: ci}, spec: {organization: acme, containerMode: kubernetes,
			template: {spec: {containers: [{name: runner, env: [{name: `+variable+`, value: /t.yaml}]}]}}}}`), set))
		pool, isPool := PoolOf(set)
		require.True(t, isPool)
		assert.Regexp(t, want, pool.Command("kubectl", pool.AskForAccountToken()))
	}
}
