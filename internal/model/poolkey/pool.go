// Package poolkey names the two things that runner pods belong to: a pool, and a group within it.
package poolkey

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Pool is the object that a user wrote, and so outlasts a rollout. The JSON form is stored in clusters.
type Pool struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	// Name is empty for the kind Pod. A namespace's bare pods and Jobs go with their jobs, so they count as one pool.
	Name string `json:"name,omitempty"`
}

// Named is the pool that an object of that kind is.
func Named(kind string, name types.NamespacedName) Pool {
	if kind == v1alpha1.KindPod {
		name.Name = ""
	}
	return Pool{kind, name.Namespace, name.Name}
}

// TargetOf is the pool that an autoscaler names.
func TargetOf(autoscaler *v1alpha1.HorizontalRunnerAutoscaler) Pool {
	return Pool{autoscaler.Spec.TargetKind(), autoscaler.Namespace, autoscaler.Spec.ScaleTargetRef.Name}
}

// PoolOf is the pool that a pod belongs to.
func PoolOf(pod *corev1.Pod) Pool {
	group := GroupOf(pod)
	switch deployment := pod.Labels[v1alpha1.LabelRunnerDeploymentName]; {
	case group.Kind == v1alpha1.KindStatefulSet && pod.Labels[v1alpha1.LabelRunnerSet] != "":
		group.Kind = v1alpha1.KindRunnerSet
	case group.Kind == v1alpha1.KindRunnerReplicaSet && deployment != "":
		group.Kind, group.Name = v1alpha1.KindRunnerDeployment, deployment
	}
	return Named(group.Kind, types.NamespacedName{Namespace: group.Namespace, Name: group.Name})
}

// PoolUnder is the group's owner, which is of that kind, or the RunnerDeployment above that. Without an owner,
// the group stands for itself, which no source of demand follows.
func (g Group) PoolUnder(owner metav1.Object, kind string) Pool {
	if owner == nil {
		return Pool{g.Kind, g.Namespace, g.Name}
	}
	if above := metav1.GetControllerOfNoCopy(owner); above != nil && g.Kind == v1alpha1.KindRunnerReplicaSet {
		return Pool{above.Kind, g.Namespace, above.Name}
	}
	return Pool{kind, g.Namespace, owner.GetName()}
}

// ObjectKey finds the pool's object.
func (p Pool) ObjectKey() types.NamespacedName {
	return types.NamespacedName{Namespace: p.Namespace, Name: p.Name}
}

// IsLoose is true of a namespace's bare pods and Jobs, which have no object in common.
func (p Pool) IsLoose() bool { return p.Kind == v1alpha1.KindPod }

// String is namespace/name.
func (p Pool) String() string { return p.Namespace + "/" + cmp.Or(p.Name, "(pods)") }
