package runnerpod

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// HasHooks reports whether the runner's variables name container hooks, whatever mode its config has.
func HasHooks(pod *corev1.Pod) bool {
	runner := v1alpha1.FindContainer(pod.Spec.Containers, v1alpha1.ContainerRunner)
	return v1alpha1.FindEnv(runner, v1alpha1.EnvContainerHooks) != nil
}
