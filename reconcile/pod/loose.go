package pod

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/plan"
	"github.com/paddock/paddock/reconcile/pool"
)

// Loose runs the pools of bare pods, and of controllers that Paddock knows nothing of, such as Jobs.
// Whoever made such a pod wants it, so the pool's count is however many there are.
type Loose struct {
	*pool.Engine
}

// Setup registers the controller.
func (l Loose) Setup(manager ctrl.Manager) error {
	return l.Controller(manager, "loose-pods", v1alpha1.KindPod).Complete(l)
}

// Reconcile syncs one such pool.
func (l Loose) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	spec := pool.Spec{Pool: runnerpod.Pool{Namespace: request.Namespace, Kind: v1alpha1.KindPod, Name: request.Name}}
	namespace, err := l.Namespace(ctx, spec.Pool)
	if err != nil {
		return reconcile.Result{}, err
	}
	pods, err := l.Pods(ctx, spec.Pool)
	if err != nil {
		return reconcile.Result{}, err
	}
	spec.Pods = append([]corev1.Pod{}, pods...) // Even if empty: a pod that came since has no slot yet.
	slices.SortFunc(spec.Pods, oldestFirst)
	slots := map[types.UID]int{}
	for i := range spec.Pods {
		slots[spec.Pods[i].UID], spec.Owner = i, ownerOf(&spec.Pods[i])
	}
	spec.Desired = len(slots)
	spec.Place = func(pod *corev1.Pod) plan.Pod { return plan.Pod{Slot: slots[pod.UID]} }
	return pool.Result(l.Sync(ctx, spec, namespace))
}

// oldestFirst keeps the runners that work out of the newcomers' slots, which remember the pods that they have lost.
func oldestFirst(a, b corev1.Pod) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// ownerOf stands in for the pod's controller, which Paddock may not be able to read.
func ownerOf(pod *corev1.Pod) client.Object {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return pod
	}
	return &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: owner.APIVersion, Kind: owner.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID},
	}
}
