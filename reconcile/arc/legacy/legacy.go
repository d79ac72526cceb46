// Package legacy winds down what actions-runner-controller (ARC) leaves in a cluster when
// Paddock replaces it. ARC's pods finish their jobs, and then they and their owners go.
package legacy

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/arcpod"
	"github.com/paddock/paddock/internal/pods/podtemplate"
)

const (
	finalizerRunner = "runner.actions.summerwind.dev"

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

func isStatefulSet(set *appsv1.StatefulSet) bool {
	owner := metav1.GetControllerOfNoCopy(set)
	return isOfKind(owner, v1alpha1.KindRunnerSet) && owner.Name != set.Name
}

// isPod reports whether a pod is ARC's, given the namespace's StatefulSets. The label proves nothing, since
// teams put it on runners of their own. A deleted pod's owner may be gone, and then ARC's finalizers tell.
func isPod(pod *corev1.Pod, sets []appsv1.StatefulSet) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	isOwner := func(set appsv1.StatefulSet) bool { return metav1.IsControlledBy(pod, &set) && isStatefulSet(&set) }
	return isOfKind(owner, v1alpha1.KindRunner) || isOfKind(owner, v1alpha1.KindRunnerSet) ||
		slices.ContainsFunc(sets, isOwner) || arcpod.IsHeld(pod) && pod.DeletionTimestamp != nil
}

func isOfKind(owner *metav1.OwnerReference, kind string) bool {
	return owner != nil && owner.APIVersion == v1alpha1.GroupVersion.String() && owner.Kind == kind
}
