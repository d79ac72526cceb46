package runnerpod

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/record"
)

func TestARecordFillsInWhatAPodCannotTell(t *testing.T) {
	gated := &corev1.Pod{
		Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}},
	}
	busy := record.Record{Runners: map[types.UID]record.RunnerState{"": record.StateBusy}}
	backingOff := record.Record{
		Backoff: record.Backoff{Reason: v1alpha1.ReasonCrashLoop},
		State:   condition.State{Reason: v1alpha1.ReasonCrashLoop},
	}
	assert.Equal(t, record.StateParked, StateOf(gated, record.Record{}))
	assert.Equal(t, record.StateBackingOff, StateOf(gated, backingOff))
	assert.Equal(t, record.StateStarting, StateOf(&corev1.Pod{}, backingOff))
	assert.Equal(t, record.StateBusy, StateOf(&corev1.Pod{}, busy))
	assert.Equal(t, record.StateDraining, StateOf(&corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}, busy))
}
