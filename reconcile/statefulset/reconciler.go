// Package statefulset runs the pools that are StatefulSets: those of RunnerSets, and hand-written ones.
// A RunnerSet and its StatefulSet share a name, so one controller serves both and no pool is synced twice.
package statefulset

import (
	"context"
	"errors"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/internal/owner"
	"github.com/paddock/paddock/reconcile/plan"
	"github.com/paddock/paddock/reconcile/pool"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnersets,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnersets/status;runnersets/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=get;list;watch;create;patch;delete

// Reconciler is the controller.
type Reconciler struct {
	*pool.Engine
	Status *pool.StatusWriter

	live    client.Reader
	written writtenSets
	// settled holds, by name, the custody that each RunnerSet's claims were last seen to be in.
	settled sync.Map
}

// Setup registers the controller.
func (r *Reconciler) Setup(manager ctrl.Manager) error {
	r.live = manager.GetAPIReader()
	// A StatefulSet's counts change with every job, and the pods have told of that already.
	revisionChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, _ := e.ObjectOld.(*appsv1.StatefulSet)
		after, _ := e.ObjectNew.(*appsv1.StatefulSet)
		return before.Status.UpdateRevision != after.Status.UpdateRevision ||
			before.Status.ObservedGeneration != after.Status.ObservedGeneration ||
			before.UID != after.UID || len(before.OwnerReferences) != len(after.OwnerReferences)
	}}
	return r.Controller(manager, "statefulset", v1alpha1.KindStatefulSet).
		For(&v1alpha1.RunnerSet{}).
		Watches(&appsv1.StatefulSet{}, &handler.EnqueueRequestForObject{},
			builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{},
				revisionChanged))).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(r.Client, &v1alpha1.RunnerSetList{})).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(r.Client, &appsv1.StatefulSetList{})).
		Complete(r)
}

// Reconcile syncs the pool of that name, for whichever object holds it.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := runnerpod.Pool{Namespace: request.Namespace, Kind: v1alpha1.KindStatefulSet, Name: request.Name}
	namespace, namespaceErr := r.Namespace(ctx, key)
	runnerSet, runnerSetErr := controller.Get[v1alpha1.RunnerSet](ctx, r.Client, request.NamespacedName)
	set, setErr := controller.Get[appsv1.StatefulSet](ctx, r.Client, request.NamespacedName)
	if err := errors.Join(namespaceErr, runnerSetErr, setErr); err != nil {
		return reconcile.Result{}, err
	}
	if runnerSet == nil || namespace.Foreign {
		metrics.RunnerSetReplicas.DeleteLabelValues(request.Name, request.Namespace)
		r.written.forget(request.NamespacedName)
		r.settled.Delete(request.NamespacedName)
	}
	subject := owner.Subject{Engine: r.Engine, Pool: key, Namespace: namespace}
	switch {
	case runnerSet == nil:
	case set == nil || metav1.IsControlledBy(set, runnerSet) || namespace.Foreign:
		return owner.Run(ctx, subject, runnerSet,
			&runnerSetOwner{Reconciler: r, key: key, namespace: namespace, runnerSet: runnerSet, set: set})
	default:
		if err := r.reportConflict(ctx, runnerSet); err != nil {
			return reconcile.Result{}, err
		}
	}
	return r.syncHandWritten(ctx, subject, set)
}

// specOf describes a StatefulSet's pool.
// Pods beyond its slots must go, and so must those of an earlier set of the same name.
func specOf(key runnerpod.Pool, set *appsv1.StatefulSet, slots int, isOutdated func(*corev1.Pod, int) bool) pool.Spec {
	return pool.Spec{
		Pool:   key,
		NewPod: func(slot int) *corev1.Pod { return podtemplate.StatefulSetPod(set, slot) },
		Place: func(pod *corev1.Pod) plan.Pod {
			ordinal, _ := runnerpod.Ordinal(pod.Name)
			slot := ordinal - podtemplate.FirstOrdinal(&set.Spec)
			stray := !metav1.IsControlledBy(pod, set)
			return plan.Pod{
				Slot: slot, Outdated: stray || isOutdated(pod, slot), Unwanted: stray || slot < 0 || slot >= slots,
			}
		},
	}
}

// Trim is a cache transform. No label can select the StatefulSets whose template asks for
// runners, so all are cached, but of the others only the name is kept.
func Trim(set *appsv1.StatefulSet) {
	set.ManagedFields = nil
	if v1alpha1.AsksToBeRunner(set.Spec.Template.Labels) || ownedByRunnerSet(set) {
		return
	}
	*set = appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: set.Namespace, Name: set.Name, UID: set.UID, ResourceVersion: set.ResourceVersion,
		},
	}
}

func ownedByRunnerSet(set *appsv1.StatefulSet) bool {
	holder := metav1.GetControllerOfNoCopy(set)
	return holder != nil && holder.Kind == v1alpha1.KindRunnerSet
}
