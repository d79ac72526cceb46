package loose

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/model/poolkey"
)

func podOf(name string, createdAt int64, owners ...metav1.OwnerReference) corev1.Pod {
	return corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "team", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(time.Unix(createdAt, 0)),
		OwnerReferences: owners,
	}}
}

func TestAJobWantsAllItsPodsWithTheOldestInTheLowestSlot(t *testing.T) {
	job := metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: "nightly", UID: "job", Controller: new(true)}
	pods := []corev1.Pod{podOf("b", 2, job), podOf("c", 1, job), podOf("a", 2, job)}
	spec := specOf(poolkey.GroupOf(&pods[0]), pods)
	assert.Equal(t, 3, spec.Desired)
	assert.Equal(t, []int{2, 0, 1}, []int{spec.Place(&pods[0]).Slot, spec.Place(&pods[1]).Slot, spec.Place(&pods[2]).Slot})
	assert.Equal(t, &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "nightly", UID: "job"},
	}, spec.Owner)
}

func TestABarePodIsItsOwnOwnerUntilItHasGone(t *testing.T) {
	pod := podOf("bare", 1)
	assert.Equal(t, &pod, specOf(poolkey.GroupOf(&pod), []corev1.Pod{pod}).Owner)

	spec := specOf(poolkey.GroupOf(&pod), nil)
	assert.Nil(t, spec.Owner)
	assert.NotNil(t, spec.Pods, "or the pass would list a pod that has no slot")
}
