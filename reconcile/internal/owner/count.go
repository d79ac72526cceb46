package owner

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/condition"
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

// Want sets the count that a pool plans for. That grows towards replicas as the pods come,
// so what a pass costs follows the pods that exist, and not a number that someone has written.
func Want(ctx context.Context, engine *pool.Engine, spec *pool.Spec, replicas int32) {
	// Should this fail, the pass lists them again, and fails before it plans anything.
	pods, _ := engine.Pods(ctx, spec.Pool)
	WantOf(spec, pods, replicas)
}

// WantOf is Want for an owner that has listed its pods.
func WantOf(spec *pool.Spec, pods []corev1.Pod, replicas int32) {
	spec.Pods, spec.Asked = pods, max(int(replicas), 0)
	if spec.Desired = spec.Asked; pods != nil {
		spec.Desired = min(spec.Asked, len(pods)+lookAhead)
	}
}
