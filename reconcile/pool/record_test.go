package pool

import (
	"testing"
	"time"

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
		assert.Equal(t, want, stateOf(plan.Pod{State: state}, decide.Outcome{}), state)
	}
	assert.Equal(t, StateBackingOff, stateOf(plan.Pod{}, decide.Outcome{IsBackingOff: true}))
	assert.Equal(t, StateDraining, stateOf(plan.Pod{State: plan.Busy}, decide.Outcome{IsDraining: true}))
	assert.Equal(t, StateDraining, stateOf(plan.Pod{State: plan.Busy, Unwanted: true}, decide.Outcome{}))
}

func stateOf(pod plan.Pod, outcome decide.Outcome) RunnerState {
	return Record{}.stateAfter(&decide.Pod{Pod: pod, Object: &corev1.Pod{}}, &outcome)
}

func TestARecordSpeaksForARunnerUntilGitHubHas(t *testing.T) {
	busy := Record{Runners: map[types.UID]RunnerState{"": StateBusy}}
	pod := &decide.Pod{Pod: plan.Pod{State: plan.Starting}, Object: &corev1.Pod{}}
	assert.Equal(t, StateBusy, busy.stateAfter(pod, &decide.Outcome{}))
	pod.Sighting.At = time.Now()
	assert.Equal(t, StateStarting, busy.stateAfter(pod, &decide.Outcome{}))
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
