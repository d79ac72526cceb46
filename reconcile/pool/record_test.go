package pool

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

func TestEveryPodStateHasARunnerState(t *testing.T) {
	for state, want := range map[plan.State]record.RunnerState{
		plan.Gated: record.StateParked, plan.Unstarted: record.StateStarting, plan.Starting: record.StateStarting,
		plan.Offline: record.StateStarting,
		plan.Idle:    record.StateIdle, plan.Busy: record.StateBusy,
		plan.Dead: record.StateDraining, plan.Leaving: record.StateDraining, plan.Foreign: record.StateDraining,
	} {
		assert.Equal(t, want, stateOf(plan.Pod{State: state}, decide.Outcome{}), state)
	}
	assert.Equal(t, record.StateBackingOff, stateOf(plan.Pod{}, decide.Outcome{IsBackingOff: true}))
	assert.Equal(t, record.StateDraining, stateOf(plan.Pod{State: plan.Busy}, decide.Outcome{IsDraining: true}))
	assert.Equal(t, record.StateDraining, stateOf(plan.Pod{State: plan.Busy, Unwanted: true}, decide.Outcome{}))
}

func stateOf(pod plan.Pod, outcome decide.Outcome) record.RunnerState {
	return stateAfter(record.Record{}, &decide.Pod{Pod: pod, Object: &corev1.Pod{}}, &outcome)
}

func TestARecordSpeaksForARunnerUntilGitHubHas(t *testing.T) {
	busy := record.Record{Runners: map[types.UID]record.RunnerState{"": record.StateBusy}}
	pod := &decide.Pod{Pod: plan.Pod{State: plan.Starting}, Object: &corev1.Pod{}}
	assert.Equal(t, record.StateBusy, stateAfter(busy, pod, &decide.Outcome{}))
	pod.Sighting.At = time.Now()
	assert.Equal(t, record.StateStarting, stateAfter(busy, pod, &decide.Outcome{}))
}
