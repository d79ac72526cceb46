package runnerpod

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"
)

// Requests is the room that the scheduler keeps for a pod. The cache knows it once the pod has a node.
func Requests(pod *corev1.Pod) corev1.ResourceList {
	return podresource.PodRequests(pod, podresource.PodResourcesOptions{})
}

// MemoryLimit is the highest of a pod's and its containers', or zero. The cache knows it once the pod has ended.
func MemoryLimit(pod *corev1.Pod) (highest resource.Quantity) {
	if pod.Spec.Resources != nil {
		highest = *pod.Spec.Resources.Limits.Memory()
	}
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			if limit := containers[i].Resources.Limits.Memory(); limit.Cmp(highest) > 0 {
				highest = *limit
			}
		}
	}
	return highest
}
