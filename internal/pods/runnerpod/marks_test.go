package runnerpod

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestMarksFollowTheJobAndLeaveAUsersValues(t *testing.T) {
	idle, busy := Marks{}, Marks{IsBusy: true, HoldsNode: true}
	hints := func(pod *corev1.Pod, marks Marks) [2]string {
		marks.SetOn(pod)
		assert.Empty(t, marks.Changes(pod))
		return [2]string{pod.Annotations[AnnotationSafeToEvict], pod.Annotations[AnnotationDoNotDisrupt]}
	}
	pod := &corev1.Pod{}
	assert.Equal(t, [2]string{"true", ""}, hints(pod, idle))
	assert.Equal(t, [2]string{"false", "true"}, hints(pod, busy))
	assert.Equal(t, [2]string{"true", ""}, hints(pod, idle))
	assert.NotContains(t, pod.Annotations, AnnotationDoNotDisrupt)

	pod.Annotations[AnnotationSafeToEvict] = "false"
	assert.Equal(t, [2]string{"false", "true"}, hints(pod, busy))
	assert.Equal(t, [2]string{"false", ""}, hints(pod, idle), "a user has changed the running pod")

	own := [2]string{"true", "30m"}
	pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Annotations: map[string]string{AnnotationSafeToEvict: own[0], AnnotationDoNotDisrupt: own[1]},
	}}
	for _, marks := range []Marks{idle, busy, idle} {
		assert.Equal(t, own, hints(pod, marks))
	}
}
