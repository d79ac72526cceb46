package runnerpod

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Pool identifies the runner pods that share a count and a back-off, by the object that holds them.
type Pool struct {
	Namespace, Kind, Name string
}

func (p Pool) String() string { return p.Namespace + "/" + p.Kind + "/" + p.Name }

// PoolOf is the pool that a pod belongs to. A pod without a controller is its own.
func PoolOf(pod *corev1.Pod) Pool {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case owner == nil:
		return Pool{pod.Namespace, v1alpha1.KindPod, pod.Name}
	case owner.APIVersion == "apps/v1" && owner.Kind == v1alpha1.KindStatefulSet:
		return Pool{pod.Namespace, v1alpha1.KindStatefulSet, owner.Name}
	case owner.APIVersion == v1alpha1.ScaleSetGroup+"/v1alpha1" && owner.Kind == v1alpha1.KindAutoscalingRunnerSet:
		return Pool{pod.Namespace, owner.Kind, owner.Name}
	case owner.APIVersion != v1alpha1.GroupVersion.String() || owner.Kind != v1alpha1.KindRunner:
		// The prefix keeps another API's kind of the same name apart from those above and below.
		return Pool{pod.Namespace, v1alpha1.KindPod, strings.ToLower(owner.Kind) + ":" + owner.Name}
	case pod.Labels[v1alpha1.LabelReplicaSet] != "":
		return Pool{pod.Namespace, v1alpha1.KindRunnerReplicaSet, pod.Labels[v1alpha1.LabelReplicaSet]}
	default:
		return Pool{pod.Namespace, v1alpha1.KindRunner, owner.Name}
	}
}

// Ordinal is the number that ends the name of a set's pod or Runner.
func Ordinal(name string) (ordinal int, ok bool) {
	ordinal, err := strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
	return ordinal, err == nil
}

// HasSuccessor is false for a bare pod, and for a Job's, whose exit would complete it.
// Paddock does not remove those to make room, or to clear a node.
func HasSuccessor(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind != "Job"
}
