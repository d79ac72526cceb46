package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// initializing is a pool of one whose pod has just started that init container.
func initializing(container string) *bench {
	b := newBench(1, "S")
	setRunner(b.at(0).Object, waiting("PodInitializing"))
	b.at(0).Object.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: container, State: running(b.now)}}
	b.Owner.WasReady = true
	return b.step()
}

func TestTheDeadlineCountsOnlyTheRunnersOwnTime(t *testing.T) {
	b := initializing("fetch-sdk")
	assert.Equal(t, ".", b.after(3*deadline).actions())
	assert.Equal(t, v1alpha1.ReasonStarting, b.State.Reason)
	assert.Contains(t, b.State.Message, "fetch-sdk")
	setRunner(b.at(0).Object, running(b.now))
	assert.Equal(t, ".", b.after(deadline-1).actions())
	assert.Equal(t, "-", b.after(1).actions())

	assert.Equal(t, "-", initializing(v1alpha1.ContainerRegister).after(deadline).actions(), "registering is its own time")
}

func TestAPodThatNeverGetsToItsRunnerGoesWithNoBackOff(t *testing.T) {
	b := initializing("fetch-sdk")
	assert.Equal(t, ".", b.after(time.Hour-1).actions())
	assert.Equal(t, "-", b.after(1).actions())
	assert.Equal(t, v1alpha1.ReasonRunnerLost, b.State.Reason)
	assert.Contains(t, b.State.Message, "fetch-sdk")
	assert.False(t, b.IsBackingOff)

	b = initializing("fetch-sdk")
	b.Owner.Desired = 0
	assert.Equal(t, "-", b.after(deadline).actions(), "a scale-down waits no longer than the deadline")
	assert.Empty(t, b.Failures)
}

func TestASilentRunnerIsBelievedUnlessGitHubCallsItOffline(t *testing.T) {
	for _, c := range []struct {
		answer    decide.Result
		hasStatus bool
		after     time.Duration
		available int32
	}{
		{decide.Unchanged, false, time.Minute - 1, 0}, {decide.Unchanged, false, time.Minute, 1},
		{decide.Unanswered, false, patience - 1, 0}, {decide.Unanswered, false, patience, 1},
		{decide.Unchanged, true, time.Minute, 0}, {decide.Unanswered, true, time.Minute, 0},
	} {
		b := newBench(1, "O")
		b.config.HasNotices, b.answer, b.at(0).Sighting.HasStatus = true, c.answer, c.hasStatus
		assert.Equal(t, c.available, b.after(time.Second).after(c.after-time.Second).Status.AvailableReplicas, "%+v", c)
		assert.Equal(t, c.hasStatus, b.after(deadline).step().State.Reason == v1alpha1.ReasonNeverOnline, "%+v", c)
	}
}

func TestARunnerThatPaddockHadToRemoveHadNoJob(t *testing.T) {
	for wasRemoved, failures := range map[bool]int{true: 3, false: 0} {
		b := newBench(3, "OOO")
		b.config.HasNotices = true
		for slot := range 3 {
			b.end(slot, 0).Sighting.Listed = true
		}
		assert.Equal(t, "...", b.step().actions(), "no more start until that is known")
		for i := range b.Ended {
			b.Ended[i].Sighting = decide.Sighting{At: b.now, WasRemoved: wasRemoved}
		}
		assert.Empty(t, b.after(time.Second).Failures, "a notice may yet come")
		assert.Equal(t, !wasRemoved, b.actions() == "+++")
		assert.Len(t, b.after(patience).Failures, failures)
	}
}
