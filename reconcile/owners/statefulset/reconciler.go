// Package statefulset runs the pools that are StatefulSets: those of RunnerSets, and hand-written ones.
// A RunnerSet and its StatefulSet share a name, so one controller serves both and no pool is synced twice.
// A RunnerSet with sizes drains its own StatefulSet, if it has had one, and leaves its runners to package sizes.
package statefulset

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/demand/autoscaler"
	"github.com/paddock/paddock/reconcile/owners/owner"
	"github.com/paddock/paddock/reconcile/owners/sizes"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnersets,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnersets/status;runnersets/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=get;list;watch;create;patch;delete

// Reconciler is the controller.
type Reconciler struct {
	*pool.Engine

	firstCount *autoscaler.FirstCount
	memories   controller.Memories[memory]
}

type memory struct {
	written written
	// settled is the custody that the RunnerSet's claims were last seen to be in.
	settled custody
	sizes   sizes.Memory
}

// Setup registers the controller.
func (r *Reconciler) Setup(ctx context.Context, manager ctrl.Manager) error {
	if err := controller.IndexByController(ctx, manager, &v1alpha1.RunnerSet{}); err != nil {
		return err
	}
	r.firstCount = autoscaler.NewFirstCount(r.Client)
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
		Owns(&v1alpha1.RunnerSet{}).
		Watches(&appsv1.StatefulSet{}, &handler.EnqueueRequestForObject{},
			builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{},
				revisionChanged))).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(r.Client, &v1alpha1.RunnerSetList{})).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(r.Client, &appsv1.StatefulSetList{})).
		Complete(r)
}

// Reconcile syncs the pool of that name, for whichever object holds it.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	subject, set, setErr := owner.Read[appsv1.StatefulSet](ctx, r.Engine, v1alpha1.KindStatefulSet, request)
	runnerSet, runnerSetErr := controller.Get[v1alpha1.RunnerSet](ctx, r.Client, request.NamespacedName)
	if err := errors.Join(setErr, runnerSetErr); err != nil {
		return reconcile.Result{}, err
	}
	if runnerSet == nil || subject.Namespace.Foreign {
		metrics.RunnerSetReplicas.DeleteLabelValues(request.Name, request.Namespace)
		r.memories.Forget(request.NamespacedName)
	} else if wait := r.firstCount.Wait(ctx, subject.Namespace, runnerSet); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	switch {
	case set != nil && ownedByRunnerSet(set) && (runnerSet == nil || !metav1.IsControlledBy(set, runnerSet)) &&
		owner.IsJustOrphaned(ctx, r.Engine, set):
		return reconcile.Result{}, nil
	case runnerSet == nil:
	case set == nil || metav1.IsControlledBy(set, runnerSet) || subject.Namespace.Foreign:
		return r.syncRunnerSet(ctx, subject, runnerSet, set)
	case isOrphanOfRunnerSet(set) && runnerSet.DeletionTimestamp == nil && subject.Namespace.OptedIn:
		// Its pods go on as a hand-written set's until the cache shows the new owner.
		err := owner.Adopt(ctx, r.Engine, runnerSet, set.DeepCopy())
		result, syncErr := syncHandWritten(ctx, subject, set)
		return controller.After(result.RequeueAfter, errors.Join(err, syncErr))
	default:
		if err := r.reportConflict(ctx, runnerSet); err != nil {
			return reconcile.Result{}, err
		}
	}
	return syncHandWritten(ctx, subject, set)
}

func (r *Reconciler) syncRunnerSet(
	ctx context.Context, subject owner.Subject, runnerSet *v1alpha1.RunnerSet, set *appsv1.StatefulSet,
) (reconcile.Result, error) {
	o := &runnerSetOwner{Subject: subject, runnerSet: runnerSet, set: set, memory: &memory{}}
	if !subject.Namespace.Foreign {
		o.memory = r.memories.Of(client.ObjectKeyFromObject(runnerSet))
	}
	var err error
	if o.sizes, err = sizes.Read(ctx, r.Engine, runnerSet, o.memory.sizes); err != nil {
		return reconcile.Result{}, err
	}
	return owner.Run(ctx, subject, runnerSet, o)
}

// specOf describes a StatefulSet's pool.
// Pods beyond its slots must go, and so must those of an earlier set of the same name.
func specOf(key poolkey.Group, set *appsv1.StatefulSet, slots int, isOutdated func(*corev1.Pod, int) bool) pool.Spec {
	return pool.Spec{
		Group: key, Slots: int(ptr.Deref(set.Spec.Replicas, 1)),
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

// isOrphanOfRunnerSet reports whether Paddock made the set for a RunnerSet that was deleted with --cascade=orphan.
func isOrphanOfRunnerSet(set *appsv1.StatefulSet) bool {
	return owner.IsOrphan(set) && set.Labels[v1alpha1.LabelRunnerSet] == set.Name &&
		set.Annotations[annotationLayout] != ""
}

func ownedByRunnerSet(set *appsv1.StatefulSet) bool {
	holder := metav1.GetControllerOfNoCopy(set)
	return holder != nil && holder.Kind == v1alpha1.KindRunnerSet
}
