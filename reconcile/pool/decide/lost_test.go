package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// refuse has the kubelet turn a slot's pod away.
func (b *bench) refuse(slot int) *bench {
	b.end(slot, 0).Object.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfpods", Message: "full"}
	return b
}

func TestWhatANodeOrAJobDoesCostsThatPodAlone(t *testing.T) {
	for about, c := range map[string]struct {
		pods string
		end  func(b *bench, slot int)
		says string
	}{
		"refused": {"SSSS", func(b *bench, slot int) { b.refuse(slot) }, "ended by its node (OutOfpods: full)"},
		"evicted": {"BBBB", func(b *bench, slot int) {
			status := &b.end(slot, 137).Object.Status
			status.Phase, status.Reason = corev1.PodFailed, "Evicted"
		}, "ended by its node (Evicted"},
		"restarted": {"SSSS", func(b *bench, slot int) {
			b.end(slot, 255).Object.Status.ContainerStatuses[0].State.Terminated.Reason = "Unknown"
		}, "lost track"},
		"out of memory": {"BBBB", func(b *bench, slot int) { b.end(slot, 137) }, "during a job"},
		"too soon for a list": {"SSSS", func(b *bench, slot int) {
			b.end(slot, 137).Words = podlog.Words{Text: "Running job: a", HadJob: true}
		}, "during a job"},
		"or for its log": {"SSSS", func(b *bench, slot int) {
			b.end(slot, 137)
			b.step().Ended[0].Sighting = decide.Sighting{Listed: true, Busy: true, At: b.now}
		}, "during a job"},
		"while idle": {"IIII", func(b *bench, slot int) { b.after(time.Minute).end(slot, 1) }, "after its runner had come online"},
	} {
		b := newBench(4, c.pods).step()
		for slot := range 4 {
			c.end(b, slot)
			b.after(time.Second)
			require.NotEmpty(t, b.Events, about)
			assert.Equal(t, v1alpha1.ReasonRunnerLost, b.Events[0].Reason, about)
			assert.Contains(t, b.Events[0].Message, c.says, about)
			assert.Zero(t, b.memory.Backoff.Failures, about)
			assert.Len(t, b.Wanted, 4)
			assert.EqualValues(t, 4, b.Status.Replicas, "%s: it is replaced at once", about)
		}
	}
}

// The kubelet fails a pod that is deleted before its containers run, and says that it cannot find them.
func TestAPodThatIsRemovedWhileItStartsIsNotBlamedOnItsNode(t *testing.T) {
	for about, statuses := range map[string][]corev1.ContainerStatus{
		"no container was made": nil,
		"the kubelet looks for it": {{Name: v1alpha1.ContainerRunner, State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"},
		}}},
	} {
		b := newBench(1, "S").step()
		pod := b.end(0, 0).Object
		pod.DeletionTimestamp = new(metav1.NewTime(b.now))
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: statuses}
		b.step()
		assert.Empty(t, b.Events, about)
		assert.Empty(t, b.Failures, about)
	}
}

func TestANodeThatRefusesEveryPodCausesNoHotLoop(t *testing.T) {
	b := newBench(2, "SI").step()
	assert.Equal(t, "+.", b.refuse(0).step().actions())
	for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 60, 60} {
		assert.Equal(t, "..", b.refuse(0).step().after(seconds*time.Second-1).actions(), seconds)
		assert.Equal(t, "+.", b.after(1).actions(), seconds)
	}
	assert.Equal(t, v1alpha1.ReasonRunnerLost, b.State.Reason)
	b.end(1, 0)
	assert.Equal(t, ".+", b.step().actions(), "other slots are not slowed")
	*b.at(0) = b.newPod(0, 'B')
	assert.Equal(t, v1alpha1.ReasonRunnersOnline, b.step().State.Reason)
}

func TestARunnerThatGitHubIsLateToDropHasNotFailed(t *testing.T) {
	for about, pod := range map[string]string{"it was seen busy": "B", "it is": "S"} {
		b := newBench(1, pod).step()
		b.end(0, 0).Sighting.Listed = true
		if b.step(); pod == "S" {
			b.Ended[0].Sighting.Busy = true
		}
		assert.Empty(t, b.after(patience).Failures, about)
		assert.Empty(t, b.Ended, about)
	}
}

func TestWhileListsFailRunnersStartForAsLongAsTheyGetJobs(t *testing.T) {
	b := newBench(3, "SSS")
	b.listsFail(outage, 2)
	endAll := func(words podlog.Words) {
		for slot := range 3 {
			b.end(slot, 0).Words = words
		}
	}
	worked := podlog.Words{Text: "Running job: a", HadJob: true}
	endAll(worked)
	assert.Equal(t, "+++", b.step().actions())
	assert.True(t, b.FollowLog)

	endAll(podlog.Words{Text: "Configuration failed!"})
	assert.Equal(t, "...", b.step().actions(), "registration is down too")
	assert.Equal(t, "+..", b.after(defaults().Pool.Backoff.Base).actions())
	assert.Equal(t, v1alpha1.ReasonGitHubUnavailable, b.State.Reason)
	b.end(0, 0).Words = worked
	assert.Equal(t, "+++", b.step().actions())
}
