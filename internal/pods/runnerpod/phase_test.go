package runnerpod

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestPhaseOf(t *testing.T) {
	const (
		gated        = "spec: {schedulingGates: [{name: " + v1alpha1.SchedulingGate + "}]}"
		bound        = "spec: {nodeName: a}"
		initializing = "containerStatuses: [{name: runner, state: {waiting: {reason: PodInitializing}}}]"
	)
	runner := func(state string) string {
		return bound + ", status: {containerStatuses: [{name: runner, state: {" + state + "}}]}"
	}
	for text, want := range map[string]Phase{
		gated: Gated,
		"":    Unbound,
		"spec: {schedulingGates: [{name: others}]}": Unbound,

		runner("waiting: {reason: ErrImagePull}"): CannotStart,
		bound + ", status: {" + initializing +
			", initContainerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]}": CannotStart,

		bound: Started,
		runner("waiting: {reason: ContainerCreating}"):                                    Started,
		runner("running: {}"):                                                             Started,
		bound + ", status: {" + initializing + "}":                                        Started,
		bound + ", status: {containerStatuses: [{name: other, state: {terminated: {}}}]}": Started,

		runner("terminated: {}"):                                                               Over,
		bound + ", status: {phase: Failed}":                                                    Over,
		gated + ", metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}":                      Over,
		bound + ", metadata: {annotations: {" + v1alpha1.AnnotationUnregistered + ": 'true'}}": Over,
	} {
		pod := &corev1.Pod{}
		require.NoError(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), pod))
		assert.Equal(t, want, PhaseOf(pod), text)
		Trim(pod)
		assert.Equal(t, want, PhaseOf(pod), "as the cache holds it: "+text)
	}
}
