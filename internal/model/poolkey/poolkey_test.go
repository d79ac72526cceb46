package poolkey

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestWhatAPodBelongsTo(t *testing.T) {
	const ours = "actions.summerwind.dev/v1alpha1"
	type labels = map[string]string
	for _, c := range []struct {
		version, kind string
		labels        labels
		group, pool   string
	}{
		{"", "", nil, "team/Pod/pod", "Pod team/(pods)"},
		{"batch/v1", "Job", nil, "team/Pod/job:owner", "Pod team/(pods)"},
		{"apps.kruise.io/v1", "StatefulSet", nil, "team/Pod/statefulset:owner", "Pod team/(pods)"},
		{"apps/v1", "StatefulSet", nil, "team/StatefulSet/owner", "StatefulSet team/owner"},
		{"apps/v1", "StatefulSet", labels{v1alpha1.LabelRunnerSet: "owner"}, "team/StatefulSet/owner", "RunnerSet team/owner"},
		{"actions.github.com/v1alpha1", "AutoscalingRunnerSet", nil, "team/AutoscalingRunnerSet/owner", "AutoscalingRunnerSet team/owner"},
		{ours, "Runner", nil, "team/Runner/owner", "Runner team/owner"},
		{ours, "Runner", labels{v1alpha1.LabelReplicaSet: "ci-1"}, "team/RunnerReplicaSet/ci-1", "RunnerReplicaSet team/ci-1"},
		{ours, "Runner", labels{v1alpha1.LabelReplicaSet: "ci-1", v1alpha1.LabelRunnerDeploymentName: "ci"}, "team/RunnerReplicaSet/ci-1", "RunnerDeployment team/ci"},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "pod", Labels: c.labels}}
		if c.kind != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: c.version, Kind: c.kind, Name: "owner", Controller: new(true)}}
		}
		group, pool := GroupOf(pod), PoolOf(pod)
		assert.Equal(t, []string{c.group, c.pool}, []string{group.String(), pool.Kind + " " + pool.String()})
		assert.Equal(t, []bool{pool.Name == "", pool.Name == ""}, []bool{group.IsLoose(), pool.IsLoose()}, c.group)
	}
}

func TestAnAutoscalerNamesADeploymentUnlessItSaysOtherwise(t *testing.T) {
	autoscaler := &v1alpha1.HorizontalRunnerAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}}
	autoscaler.Spec.ScaleTargetRef.Name = "ci"
	stored, err := json.Marshal(TargetOf(autoscaler))
	require.NoError(t, err)
	assert.Equal(t, `{"kind":"RunnerDeployment","namespace":"team","name":"ci"}`, string(stored))
	assert.Equal(t, TargetOf(autoscaler), Named("RunnerDeployment", TargetOf(autoscaler).ObjectKey()))
}
