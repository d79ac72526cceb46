// Package legacy winds down what actions-runner-controller (ARC) leaves in a cluster when
// Paddock replaces it. ARC's pods finish their jobs, and then they and their owners go.
package legacy

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podtemplate"
)

const (
	finalizerRunner          = "runner.actions.summerwind.dev"
	finalizerPod             = "actions.summerwind.dev/runner-pod"
	finalizerLinkedResources = "actions.summerwind.dev/linked-resources"
	annotationCredential     = "actions-runner/github-api-creds-secret"

	// podSelector finds ARC's pods. Paddock's have its label too.
	podSelector = v1alpha1.LabelActionsRunner + ",!" + v1alpha1.LabelRunner
)

// IsReplicaSet reports whether ARC made the set for a deployment.
func IsReplicaSet(set *v1alpha1.RunnerReplicaSet) bool {
	owner := metav1.GetControllerOfNoCopy(set)
	return owner != nil && owner.Kind == v1alpha1.KindRunnerDeployment && set.Labels[v1alpha1.LabelDeployment] == ""
}

// IsReplica reports whether ARC made the Runner for a set. It never gets a pod from Paddock.
func IsReplica(runner *v1alpha1.Runner) bool {
	return podtemplate.ReplicaSetOf(runner) != "" && runner.Labels[v1alpha1.LabelReplicaSet] == ""
}

// IsRunner reports whether the Runner is still this package's to deal with.
func IsRunner(runner *v1alpha1.Runner) bool {
	return IsReplica(runner) || slices.Contains(runner.Finalizers, finalizerRunner)
}

func runnerEnv(pod *corev1.Pod, name string) (value string) {
	if runner := v1alpha1.FindContainer(pod.Spec.Containers, v1alpha1.ContainerRunner); runner != nil {
		for _, variable := range runner.Env {
			if variable.Name == name {
				value = variable.Value // The last one wins in the container.
			}
		}
	}
	return value
}

// configOf reads the scope and credential from one of ARC's pods.
func configOf(pod *corev1.Pod) *v1alpha1.RunnerConfig {
	return &v1alpha1.RunnerConfig{
		Repository: runnerEnv(pod, "RUNNER_REPO"), Organization: runnerEnv(pod, "RUNNER_ORG"),
		Enterprise: runnerEnv(pod, "RUNNER_ENTERPRISE"),
		GitHubAPICredentialsFrom: &v1alpha1.CredentialsFrom{
			SecretRef: v1alpha1.SecretReference{Name: pod.Annotations[annotationCredential]},
		},
	}
}

// hasOwnName reports whether the runner registered under another name than its pod's.
func hasOwnName(pod *corev1.Pod) bool {
	return cmp.Or(runnerEnv(pod, "RUNNER_NAME"), pod.Name) != pod.Name
}
