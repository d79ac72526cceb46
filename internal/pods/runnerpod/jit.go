package runnerpod

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

const (
	// JITSecretPrefix starts the name of each Secret that holds a JIT config.
	JITSecretPrefix = "paddock-jit-"
	// JITKey is the config's key there.
	JITKey = "jitconfig"
	// JITLife is how long a config is trusted. GitHub documents no limit, and one of an hour has been reported.
	JITLife = 45 * time.Minute
	// EnvWorkDir is where injection says that jobs run.
	EnvWorkDir = "RUNNER_WORKDIR"
)

// JITSecret names the Secret from which a pod reads its config. It is empty for a pod that has a token.
// The pod's author can edit it, so nothing but a Secret that the pod owns is ever changed on its word.
func JITSecret(pod *corev1.Pod) string {
	if name := pod.Annotations[v1alpha1.AnnotationJITSecret]; strings.HasPrefix(name, JITSecretPrefix) {
		return name
	}
	return ""
}

// JITIssuedAt is when an ungated pod's config was made, or zero if it has none.
func JITIssuedAt(pod *corev1.Pod) time.Time {
	at, _ := time.Parse(time.RFC3339, pod.Annotations[v1alpha1.AnnotationJITIssuedAt])
	return at
}

// WorkDir is where an injected pod's jobs run.
func WorkDir(pod *corev1.Pod) string {
	runner := v1alpha1.FindContainer(pod.Spec.Containers, v1alpha1.ContainerRunner)
	if variable := v1alpha1.FindEnv(runner, EnvWorkDir); variable != nil {
		return strings.ReplaceAll(variable.Value, "$$", "$")
	}
	return ""
}

// HasReadConfig reports whether the kubelet has given the runner its variables, or never will.
func HasReadConfig(pod *corev1.Pod) bool { return HasEnded(pod) || !RunningSince(pod).IsZero() }
