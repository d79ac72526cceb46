package postmortem

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
)

func TestOnlyACauseThatNoTeamCanWriteIsAKill(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ago := func(seconds time.Duration) metav1.Time { return metav1.NewTime(now.Add(-seconds * time.Second)) }
	pod := func(reason, disruption string, exitedAgo time.Duration) *corev1.Pod {
		p := &corev1.Pod{Status: corev1.PodStatus{Reason: reason}}
		if reason != "" {
			p.Status.Phase = corev1.PodFailed
		}
		if disruption != "" {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: disruption, LastTransitionTime: ago(10)}}
		}
		if exitedAgo > 0 {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "runner", State: corev1.ContainerState{
				Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: ago(exitedAgo)},
			}}}
		}
		return p
	}
	const byAPI, none = "EvictionByEvictionAPI", time.Duration(-1)
	annotated := pod("", byAPI, 5)
	annotated.Annotations = map[string]string{v1alpha1.AnnotationUnregistered: "true"}
	cutShort, overLimit := pod("", "DeletionByTaintManager", 0), pod("Evicted", "", 5)
	cutShort.Spec.Tolerations = []corev1.Toleration{{Key: "ci", TolerationSeconds: new(int64(0))}}
	overLimit.Status.Message = `Usage of EmptyDir volume "work" exceeds the limit "1Gi". `
	for name, c := range map[string]struct {
		Evidence
		struckAgo time.Duration
	}{
		"preempted":                {Evidence{Pod: pod("", corev1.PodReasonPreemptionByScheduler, 5)}, 10},
		"evicted by its kubelet":   {Evidence{Pod: pod("Evicted", "", 5)}, 35},
		"evicted from a spot node": {Evidence{Pod: pod("", byAPI, 5), IsNodeInterrupted: true}, 10},
		"on a lost node":           {Evidence{Pod: pod("", "DeletionByTaintManager", 0), IsNodeLost: true}, 90},
		"let through by the guard": {Evidence{Pod: pod("", "", 0), Removal: history.Failure{Cause: history.Evicted}}, 0},
		"evicted past the guard":   {Evidence{Pod: pod("", byAPI, 5)}, none},
		"marked as unregistered":   {Evidence{Pod: annotated}, none},
		"tainted away":             {Evidence{Pod: pod("", "DeletionByTaintManager", 0)}, 10},
		"its toleration cut short": {Evidence{Pod: cutShort}, none},
		"over its own limit":       {Evidence{Pod: overLimit}, none},
		"given a deadline":         {Evidence{Pod: pod("DeadlineExceeded", "", 5)}, none},
		"ended before a drain":     {Evidence{Pod: pod("", byAPI, 20), IsNodeInterrupted: true}, none},
		"ended before a loss":      {Evidence{Pod: pod("", "", 20), IsNodeLost: true, Removal: history.Failure{Cause: history.NodeLost}}, none},
	} {
		cause := CauseOf(c.Evidence).Cause
		assert.NotEmpty(t, cause, name)
		if assert.Equal(t, c.struckAgo != none, c.isBeyondDoubt(cause, c.Pod), name) && c.struckAgo != none {
			assert.Equal(t, ago(c.struckAgo).Time, c.struckAt(now), name)
		}
	}
	runner := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "ci-0", UID: "runner", Annotations: map[string]string{
		v1alpha1.AnnotationConfig: "{organization: acme, containerMode: kubernetes}",
	}}}
	for name, want := range map[string]bool{"ci-0-workflow": true, "decoy": false} {
		jobPod := pod("Evicted", "", 0)
		jobPod.Name = name
		assert.Equal(t, want, Evidence{Pod: jobPod}.isBeyondDoubt(history.Evicted, runner), name)
	}
}
