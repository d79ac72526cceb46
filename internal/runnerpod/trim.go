package runnerpod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Trim is a cache transform that keeps only what the controllers read. Most of a pod is its
// containers and volumes. Pods are only ever patched, so what is dropped here is never lost.
func Trim(pod *corev1.Pod) {
	pod.ManagedFields = nil
	spec := corev1.PodSpec{
		NodeName: pod.Spec.NodeName, SchedulingGates: pod.Spec.SchedulingGates,
		ServiceAccountName:            pod.Spec.ServiceAccountName,
		TerminationGracePeriodSeconds: pod.Spec.TerminationGracePeriodSeconds,
	}
	for _, toleration := range pod.Spec.Tolerations {
		// Every pod has these two, and they say nothing of a node that is leaving.
		if toleration.Key != corev1.TaintNodeNotReady && toleration.Key != corev1.TaintNodeUnreachable {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
	for i := range pod.Spec.InitContainers {
		if init := &pod.Spec.InitContainers[i]; init.RestartPolicy != nil {
			spec.InitContainers = append(spec.InitContainers,
				corev1.Container{Name: init.Name, RestartPolicy: init.RestartPolicy})
		}
	}
	runner := v1alpha1.FindContainer(pod.Spec.Containers, v1alpha1.ContainerRunner)
	if hooks := v1alpha1.FindEnv(runner, v1alpha1.EnvContainerHooks); hooks != nil {
		spec.Containers = []corev1.Container{{Name: runner.Name, Image: runner.Image, Env: []corev1.EnvVar{*hooks}}}
	}
	pod.Spec = spec
	pod.Status = corev1.PodStatus{
		Phase: pod.Status.Phase, Reason: pod.Status.Reason, Message: pod.Status.Message,
		Conditions: slices.Clone(slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type != corev1.PodReady && c.Type != corev1.PodScheduled && c.Type != corev1.DisruptionTarget
		})),
		InitContainerStatuses: trimStatuses(pod.Status.InitContainerStatuses),
		ContainerStatuses:     trimStatuses(pod.Status.ContainerStatuses),
	}
}

func trimStatuses(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	for i, status := range statuses {
		statuses[i] = corev1.ContainerStatus{
			Name: status.Name, Image: status.Image, State: status.State,
			LastTerminationState: status.LastTerminationState,
		}
	}
	return statuses
}
