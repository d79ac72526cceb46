// Package loose runs the pools of bare pods, and of controllers that Paddock knows nothing of, such as Jobs.
package loose

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// Reconciler is the controller. Whoever made such a pod wants it, so the count is however many there are.
type Reconciler struct {
	*pool.Engine
}

// Setup registers the controller.
func (r Reconciler) Setup(manager ctrl.Manager) error {
	return r.Controller(manager, "loose-pods", v1alpha1.KindPod).Complete(r)
}

// Reconcile syncs one such pool.
func (r Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	group := poolkey.Group{Namespace: request.Namespace, Kind: v1alpha1.KindPod, Name: request.Name}
	namespace, namespaceErr := r.Namespace(ctx, group)
	pods, podsErr := r.Pods(ctx, group)
	if err := errors.Join(namespaceErr, podsErr); err != nil {
		return reconcile.Result{}, err
	}
	return pool.Result(r.Sync(ctx, specOf(group, pods), namespace))
}

func specOf(group poolkey.Group, pods []corev1.Pod) pool.Spec {
	// Pods is set even if it is empty: a pod that came since has no slot yet.
	spec := pool.Spec{Group: group, Pods: append([]corev1.Pod{}, pods...), Desired: len(pods)}
	slices.SortFunc(spec.Pods, oldestFirst)
	slots := map[types.UID]int{}
	for i := range spec.Pods {
		slots[spec.Pods[i].UID], spec.Owner = i, ownerOf(&spec.Pods[i])
	}
	spec.Place = func(pod *corev1.Pod) plan.Pod { return plan.Pod{Slot: slots[pod.UID]} }
	return spec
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
