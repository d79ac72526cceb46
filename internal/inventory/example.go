package inventory

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podtemplate"
)

// FirstPod is the first pod that an object yields, as it reaches admission.
// It is nil for an object that yields no runner.
func FirstPod(object client.Object, defaults podtemplate.Defaults) *corev1.Pod {
	switch object := object.(type) {
	case *v1alpha1.RunnerSet:
		return FirstPod(podtemplate.StatefulSet(object, defaults), defaults)
	case *appsv1.StatefulSet:
		return FirstPod(podtemplate.StatefulSetPod(object, 0), defaults)
	case *v1alpha1.RunnerDeployment:
		return FirstPod(podtemplate.DeploymentReplicaSet(object), defaults)
	case *v1alpha1.RunnerReplicaSet:
		return FirstPod(podtemplate.ReplicaRunner(object, 0), defaults)
	case *v1alpha1.Runner:
		return podtemplate.RunnerPod(object, defaults)
	case *githubv1alpha1.AutoscalingRunnerSet:
		return podtemplate.AutoscalingSetPod(object, podtemplate.ForAutoscalingSet(object, defaults), 0)
	case *corev1.Pod:
		if v1alpha1.AsksToBeRunner(object.Labels) {
			return object.DeepCopy()
		}
	}
	return nil
}
