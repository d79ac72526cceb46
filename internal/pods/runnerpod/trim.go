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
	delete(pod.Annotations, v1alpha1.AnnotationCABundle)
	delete(pod.Annotations, v1alpha1.AnnotationCacheRedirect)
	delete(pod.Annotations, v1alpha1.AnnotationDockerWrapper)
	spec := corev1.PodSpec{
		NodeName: pod.Spec.NodeName, SchedulingGates: pod.Spec.SchedulingGates,
		ServiceAccountName:            pod.Spec.ServiceAccountName,
		TerminationGracePeriodSeconds: pod.Spec.TerminationGracePeriodSeconds,
	}
	// Requests and MemoryLimit give the same answers from these as from the containers.
	if spec.NodeName != "" {
		spec.Overhead = Requests(pod)
	}
	if limit := MemoryLimit(pod); HasEnded(pod) && !limit.IsZero() {
		spec.Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: limit}}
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
	variables := []string{v1alpha1.EnvContainerHooks}
	if IsGated(&spec) && JITSecret(pod) != "" { // Its config is yet to be made, from these.
		spec.NodeSelector, spec.Affinity, spec.OS = pod.Spec.NodeSelector, pod.Spec.Affinity, pod.Spec.OS
		variables = append(variables, EnvWorkDir)
	}
	var kept []corev1.EnvVar
	for _, name := range variables {
		if variable := v1alpha1.FindEnv(runner, name); variable != nil {
			kept = append(kept, *variable)
		}
	}
	if len(kept) > 0 {
		spec.Containers = []corev1.Container{{Name: runner.Name, Image: runner.Image, Env: kept}}
	}
	pod.Spec = spec
	pod.Status = corev1.PodStatus{
		Phase: pod.Status.Phase, Reason: pod.Status.Reason, Message: pod.Status.Message,
		Conditions: slices.Clone(slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type != corev1.PodReady && c.Type != corev1.PodScheduled && !isDisruption(c.Type)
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
