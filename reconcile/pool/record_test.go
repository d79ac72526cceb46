package pool

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/internal/decide"
	"github.com/paddock/paddock/reconcile/plan"
)

func TestEveryPodStateHasARunnerState(t *testing.T) {
	for state, want := range map[plan.State]RunnerState{
		plan.Gated: StateParked, plan.Unstarted: StateStarting, plan.Starting: StateStarting,
		plan.Offline: StateStarting,
		plan.Idle:    StateIdle, plan.Busy: StateBusy,
		plan.Dead: StateDraining, plan.Leaving: StateDraining, plan.Foreign: StateDraining,
	} {
		assert.Equal(t, want, runnerState(plan.Pod{State: state}, &decide.Outcome{}), state)
	}
	assert.Equal(t, StateBackingOff, runnerState(plan.Pod{}, &decide.Outcome{IsBackingOff: true}))
	assert.Equal(t, StateDraining, runnerState(plan.Pod{State: plan.Busy}, &decide.Outcome{IsDraining: true}))
	assert.Equal(t, StateDraining, runnerState(plan.Pod{State: plan.Busy, Unwanted: true}, &decide.Outcome{}))
}

func TestARecordFillsInWhatAPodCannotTell(t *testing.T) {
	gated := &corev1.Pod{
		Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}},
	}
	busy := Record{Runners: map[types.UID]RunnerState{"": StateBusy}}
	backingOff := Record{
		Backoff: plan.Backoff{Reason: v1alpha1.ReasonCrashLoop},
		State:   condition.State{Reason: v1alpha1.ReasonCrashLoop},
	}
	assert.Equal(t, StateParked, Record{}.StateOf(gated))
	assert.Equal(t, StateBackingOff, backingOff.StateOf(gated))
	assert.Equal(t, StateStarting, backingOff.StateOf(&corev1.Pod{}))
	assert.Equal(t, StateBusy, busy.StateOf(&corev1.Pod{}))
	assert.Equal(t, StateDraining, busy.StateOf(&corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}))
}
