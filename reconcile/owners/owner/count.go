package owner

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/pool"
)

// lookAhead is how many slots a pool plans beyond the pods that it has.
const lookAhead = 1000

// CapReplicas lowers a count that is too large, in place, and returns what there is to say about that.
// No webhook sees the scale subresource, and an object may have been stored under another schema.
func CapReplicas(replicas *int32) condition.State {
	if replicas == nil || *replicas <= v1alpha1.MaxReplicas {
		return condition.State{}
	}
	problem := condition.New(v1alpha1.ReasonTooManyReplicas,
		"spec.replicas is %d, and a pool runs at most %d runners; lower it", *replicas, v1alpha1.MaxReplicas)
	*replicas = v1alpha1.MaxReplicas
	return problem
}

// CachedPods are the group's. If they cannot be listed, the pass tries again, and fails before it plans anything.
func (s Subject) CachedPods(ctx context.Context) []corev1.Pod {
	pods, _ := s.Pods(ctx, s.Group)
	return pods
}

// Want sets the count that a pool plans for. That grows towards replicas as the pods come,
// so what a pass costs follows the pods that exist, and not a number that someone has written.
func Want(spec *pool.Spec, pods []corev1.Pod, replicas int32) {
	spec.Pods, spec.Asked = pods, max(int(replicas), 0)
	if spec.Desired = spec.Asked; pods != nil {
		spec.Desired = min(spec.Asked, len(pods)+lookAhead)
	}
}
