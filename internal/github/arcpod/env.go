package arcpod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// runnerEnv reads a variable of the runner container. One that comes from elsewhere, or may, is not known.
func runnerEnv(pod *corev1.Pod, name string) (value string, isKnown bool) {
	runner := v1alpha1.FindContainer(pod.Spec.Containers, v1alpha1.ContainerRunner)
	if runner == nil {
		return "", false
	}
	for _, variable := range slices.Backward(runner.Env) { // The last one wins in the container.
		if variable.Name == name {
			return variable.Value, variable.ValueFrom == nil
		}
	}
	return "", len(runner.EnvFrom) == 0
}

// HasNoToken reports whether the runner cannot register, as when its StatefulSet made it after ARC's webhook had gone.
func HasNoToken(pod *corev1.Pod) bool {
	token, isKnown := runnerEnv(pod, "RUNNER_TOKEN")
	return isKnown && token == ""
}

// IsBetweenCrashes is how a StatefulSet's pod shows that its runner has ended, since the kubelet restarts it.
func IsBetweenCrashes(pod *corev1.Pod) bool {
	status := runnerpod.Waiting(pod)
	return status != nil && status.State.Waiting.Reason == "CrashLoopBackOff"
}

// configOf reads the scope and credential from one of ARC's pods. It returns
// nil unless the runner is known to be in that scope, and under its pod's name.
func configOf(pod *corev1.Pod) *v1alpha1.RunnerConfig {
	allKnown := true
	read := func(name string) string {
		value, isKnown := runnerEnv(pod, name)
		allKnown = allKnown && isKnown
		return value
	}
	config := &v1alpha1.RunnerConfig{
		Repository: read("RUNNER_REPO"), Organization: read("RUNNER_ORG"), Enterprise: read("RUNNER_ENTERPRISE"),
		GitHubAPICredentialsFrom: &v1alpha1.CredentialsFrom{
			SecretRef: v1alpha1.SecretReference{Name: pod.Annotations[annotationCredential]},
		},
	}
	if name := read("RUNNER_NAME"); !allKnown || name != "" && name != pod.Name || !config.Scope().IsValid() {
		return nil
	}
	return config
}
