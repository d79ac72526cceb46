package nodes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestWhichNodesAnIdleRunnerLeaves(t *testing.T) {
	for _, c := range []struct {
		node, pod string
		leaves    bool
	}{
		{node: "taints: [{key: gpu, effect: NoSchedule}]"},
		{node: "unschedulable: true", leaves: true},
		{node: "taints: [{key: karpenter.sh/disrupted, effect: NoSchedule}]", leaves: true},
		{node: "taints: [{key: ToBeDeletedByClusterAutoscaler, value: '1', effect: NoSchedule}]", leaves: true},
		{node: "taints: [{key: DeletionCandidateOfClusterAutoscaler, effect: PreferNoSchedule}]"},
		{node: "taints: [{key: eks.amazonaws.com/nodegroup, value: unschedulable, effect: NoSchedule}]", leaves: true},
		{node: "taints: [{key: eks.amazonaws.com/nodegroup, value: runners, effect: NoSchedule}]"},
		{node: "taints: [{key: aws-node-termination-handler/spot-itn, effect: NoSchedule}]", leaves: true},
		{node: "taints: [{key: aws-node-termination-handler/spot-itn, effect: PreferNoSchedule}]"},
		{node: "unschedulable: true", pod: "tolerations: [{operator: Exists}]"},
		{node: "unschedulable: true", pod: "tolerations: [{key: gpu, operator: Exists}]", leaves: true},
	} {
		node, pod := &corev1.Node{}, &corev1.Pod{}
		require.NoError(t, yaml.UnmarshalStrict([]byte(c.node), &node.Spec))
		require.NoError(t, yaml.UnmarshalStrict([]byte(c.pod), &pod.Spec))
		assert.Equal(t, c.leaves, DepartureOf(node, DefaultInterruptions()).Repels(pod), "%+v", c)
	}
}
