// Package arcpod reads the runner pods that actions-runner-controller (ARC) has made, in either of its modes.
// The busy guard and the controllers that wind those pods down share it.
package arcpod

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// What ARC's legacy mode puts on a pod.
const (
	FinalizerPod             = "actions.summerwind.dev/runner-pod"
	FinalizerLinkedResources = "actions.summerwind.dev/linked-resources"
	annotationCredential     = "actions-runner/github-api-creds-secret"
)

// IsHeld reports whether a pod has one of the legacy mode's finalizers.
func IsHeld(pod *corev1.Pod) bool {
	return slices.Contains(pod.Finalizers, FinalizerPod) || slices.Contains(pod.Finalizers, FinalizerLinkedResources)
}

// IsLegacy reports whether a pod is a runner of the legacy mode, as far as the pod alone can tell.
// The label actions-runner proves nothing, since teams put it on runners of their own.
func IsLegacy(pod *corev1.Pod) bool {
	_, hasLabel := pod.Labels[v1alpha1.LabelActionsRunner]
	return hasLabel && !v1alpha1.AsksToBeRunner(pod.Labels) && (IsHeld(pod) ||
		isControlledBy(pod, v1alpha1.GroupVersion.String(), v1alpha1.KindRunner) ||
		isControlledBy(pod, "apps/v1", v1alpha1.KindStatefulSet) && pod.Labels[v1alpha1.LabelRunnerSetName] != "")
}

// IsOfScaleSet reports whether a pod is a runner of the scale-set mode.
func IsOfScaleSet(pod *corev1.Pod) bool {
	return isControlledBy(pod, githubv1alpha1.GroupVersion.String(), "EphemeralRunner")
}

func isControlledBy(pod *corev1.Pod, apiVersion, kind string) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.APIVersion == apiVersion && owner.Kind == kind
}

// Runner is where and how one of ARC's runners is unregistered.
type Runner struct {
	Key registry.Key
	registry.Retirement
}

// Legacy returns the runner of a legacy pod, or nil if it may not be unregistered. Anyone can make a pod with the name
// of another team's runner, so only a pod from before the installation, or before ARC stopped, is trusted.
func Legacy(pod *corev1.Pod, namespace policy.Namespace, installedAt time.Time, startDeadline time.Duration) *Runner {
	config, created := configOf(pod), pod.CreationTimestamp.Time
	if config == nil || !created.Before(installedAt) && !created.Before(namespace.ARCStoppedAt) ||
		namespace.ScopeDenial(config.Scope(), config.GitHubAPICredentialsFrom.SecretName()) != "" {
		return nil
	}
	return &Runner{registry.KeyOf(pod.Namespace, namespace.Bind(config)), registry.Retirement{
		Name: pod.Name, IsOverdue: pod.Spec.NodeName == "" || time.Since(runnerpod.BoundAt(pod)) > startDeadline,
	}}
}

// InScaleSet returns the named runner of a set, or nil if the set has no way to GitHub. It is unregistered with the
// team's own credential, so a name that the team has made up reaches nothing that the team could not remove itself.
func InScaleSet(set *githubv1alpha1.AutoscalingRunnerSet, name string) *Runner {
	config := set.Config()
	if !config.HasOwnTemplate() || config.GitHubAPICredentialsFrom.SecretName() == "" {
		return nil
	}
	// It was registered before its pod was made, so one that GitHub does not know will never come.
	return &Runner{registry.KeyOf(set.Namespace, config), registry.Retirement{Name: name, IsOverdue: true}}
}

// LetGo marks a pod that can have no job, so that the busy guard on every replica allows its deletion.
func LetGo(ctx context.Context, writer client.Writer, pod *corev1.Pod) error {
	if runnerpod.PhaseOf(pod) == runnerpod.Over {
		return nil
	}
	return runnerpod.Annotate(ctx, writer, pod, v1alpha1.AnnotationUnregistered, "true")
}
