package runnerpod

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Ordinal is the number that ends the name of a set's pod or Runner.
func Ordinal(name string) (ordinal int, ok bool) {
	ordinal, err := strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
	return ordinal, err == nil
}

// Slot is that of an AutoscalingRunnerSet's pod. Earlier releases had it in the name.
func Slot(pod metav1.Object) int {
	slot, _ := Ordinal(cmp.Or(pod.GetAnnotations()[v1alpha1.AnnotationSlot], pod.GetName()))
	return min(slot, math.MaxInt32-1) // The pod's author can edit it, and it is added to.
}

// HasSuccessor is false for a bare pod, and for a Job's, whose exit would complete it.
// Paddock does not remove those to make room, or to clear a node.
func HasSuccessor(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind != "Job"
}
