package runnerpod

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestAGracePeriodThatATeamWroteHoldsWhileAContainerRuns(t *testing.T) {
	runs := []corev1.ContainerStatus{{Name: "any", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	for about, c := range map[string]struct {
		owner     string
		status    corev1.PodStatus
		own, want int64
	}{
		"the runner runs":            {"", corev1.PodStatus{ContainerStatuses: runs}, 300, 300},
		"a sidecar runs":             {"", corev1.PodStatus{InitContainerStatuses: runs}, 300, 300},
		"nothing runs":               {"", corev1.PodStatus{}, 300, 10},
		"Kubernetes' default":        {"", corev1.PodStatus{ContainerStatuses: runs}, 30, 10},
		"that default, as under ARC": {v1alpha1.KindAutoscalingRunnerSet, corev1.PodStatus{ContainerStatuses: runs}, 30, 30},
		"none, which would be force": {"", corev1.PodStatus{ContainerStatuses: runs}, 0, 1},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{TerminationGracePeriodSeconds: &c.own}, Status: c.status}
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.ScaleSetGroup + "/v1alpha1", Kind: c.owner, Controller: new(true)}}
		assert.EqualValues(t, c.want, ShortGrace(pod, 10*time.Second), about)
	}
}
