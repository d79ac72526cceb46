package postmortem

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/pods/podlog"
)

func TestCauseOf(t *testing.T) {
	const oom = "{terminated: {exitCode: 137, reason: OOMKilled}}"
	disrupted := func(kind, reason string) string {
		return "conditions: [{type: " + kind + ", status: 'True', reason: " + reason + ", message: why}]"
	}
	forced := history.Failure{Cause: history.Forced, Detail: "by force"}
	for _, c := range []struct {
		status string
		Evidence
		want string
	}{
		{"containerStatuses: [{name: runner, state: {terminated: {exitCode: 1}}}]", Evidence{IsNodeInterrupted: true}, ": "},
		{"containerStatuses: [{name: runner, state: " + oom + "}]", Evidence{Removal: forced}, "OutOfMemory: container runner of pod ci ran out of memory, at its limit of 1Gi"},
		{"initContainerStatuses: [{name: docker, lastState: " + oom + "}]", Evidence{}, "OutOfMemory: container docker of pod ci ran out of memory, and has no memory limit of its own"},
		{"initContainerStatuses: [{name: docker, lastState: " + oom + "}]", Evidence{Removal: history.Failure{Cause: history.Forced}}, "Forced: "},
		{"reason: Evicted, message: \"low\\e[2J\"", Evidence{}, "Evicted: low [2J"},
		{disrupted("DisruptionTarget", "PreemptionByScheduler"), Evidence{}, "Preempted: why"},
		{disrupted("TerminationTarget", "WorkloadEvictedDueToPreempted"), Evidence{}, "Preempted: why"},
		{disrupted("TerminationTarget", "WorkloadEvictedDueToClusterQueueStopped"), Evidence{}, "Evicted: Kueue stopped the pod: why"},
		{disrupted("TerminationTarget", "WorkloadEvictedDueToDeactivated"), Evidence{}, "Forced: Kueue stopped the pod: why"},
		{disrupted("TerminationTarget", "WorkloadDeleted"), Evidence{}, "Forced: Kueue stopped the pod: why"},
		{disrupted("TerminationTarget", "NoMatchingWorkload"), Evidence{}, "Forced: Kueue stopped the pod: why"},
		{disrupted("DisruptionTarget", "DeletionByTaintManager"), Evidence{}, "Evicted: why"},
		{disrupted("DisruptionTarget", "DeletionByTaintManager"), Evidence{IsNodeLost: true}, "NodeLost: node a has stopped reporting, or is gone"},
		{disrupted("DisruptionTarget", "TerminationByKubelet"), Evidence{IsNodeInterrupted: true, IsNodeLost: true}, "SpotInterruption: the cloud is taking node a away"},
		{"containerStatuses: [{name: runner, state: {terminated: {reason: Unknown}}}]", Evidence{}, "NodeLost: node a ended the pod: the kubelet lost track of its container"},
		{"", Evidence{Removal: forced}, "Forced: by force"},
	} {
		require.NoError(t, yaml.UnmarshalStrict([]byte("{metadata: {name: ci}, status: {"+c.status+"}, "+
			"spec: {nodeName: a, containers: [{name: runner, resources: {limits: {memory: 1Gi}}}]}}"), &c.Pod))
		failure := CauseOf(c.Evidence)
		assert.Equal(t, c.want, string(failure.Cause)+": "+failure.Detail)
	}
}

func TestOnlyAJobThatWasUnderWayIsKilled(t *testing.T) {
	idle, failed := podlog.Testimony{WasOnline: true}, podlog.Testimony{WasOnline: true, Result: "Failed"}
	assert.True(t, hadJob(podlog.Testimony{WasOnline: true, HasJob: true}, false, true, false))
	assert.True(t, hadJob(podlog.Testimony{}, false, true, true), "no log, and another sign")
	assert.True(t, hadJob(failed, true, true, false), "the agent was signalled")
	assert.False(t, hadJob(podlog.Testimony{}, true, true, false))
	assert.False(t, hadJob(idle, true, true, true))
	assert.False(t, hadJob(failed, true, false, false), "a persistent runner's earlier job")
	assert.False(t, hadJob(podlog.Testimony{WasOnline: true, Result: "Succeeded"}, true, true, true))
}

// The pod's end and the watch on its log race to record this job, and must agree.
func TestAnEvictionThatFollowsARemovalIsNotItsCause(t *testing.T) {
	pod := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI"},
	}}}
	assert.Equal(t, history.Evicted, CauseOf(Evidence{Pod: pod}).Cause)
	pod.Annotations = map[string]string{v1alpha1.AnnotationUnregistered: "true"}
	assert.Equal(t, history.Unregistered, CauseOf(Evidence{Pod: pod}).Cause)
}
