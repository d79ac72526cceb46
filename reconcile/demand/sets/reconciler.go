package sets

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/schedule"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

// Reconciler keeps the sets of the kinds that an autoscaler can size. Its requests name all of those at once.
type Reconciler struct {
	Client client.Reader
	Policy namespaces.Reader
	Keeper *scaleset.Keeper
	// Autoscalers size the pools from their sets' counts.
	Autoscalers interface{ WakeAutoscaler(types.NamespacedName) }
	// StallAfter is how long a pool may wait for nodes before it stops asking for jobs.
	StallAfter time.Duration
}

// ToHolder maps a set's lock to the pool that holds it, if that is of the kind.
func ToHolder(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		stored, _ := object.(*corev1.ConfigMap)
		if lock := scaleset.ReadLock(stored); lock != nil && lock.Owner.Kind == kind {
			return []reconcile.Request{{NamespacedName: lock.Owner.ObjectKey()}}
		}
		return nil
	})
}

// Setup registers the controller.
func (r *Reconciler) Setup(manager ctrl.Manager) error {
	toTarget := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		autoscaler, _ := object.(*v1alpha1.HorizontalRunnerAutoscaler)
		return []reconcile.Request{{NamespacedName: poolkey.TargetOf(autoscaler).ObjectKey()}}
	})
	specChanged := predicate.GenerationChangedPredicate{}
	hasSet := predicate.NewPredicateFuncs(func(object client.Object) bool {
		pool := kinds.Of(object)
		return pool.Config.InScaleSet() || r.Keeper.Status(pool.Key()) != scaleset.Status{}
	})
	b := controller.New(manager, "scale-set").
		Watches(&v1alpha1.HorizontalRunnerAutoscaler{}, toTarget, builder.WithPredicates(specChanged)).
		Watches(&appsv1.StatefulSet{}, toController(v1alpha1.KindRunnerSet), builder.WithPredicates(specChanged)).
		Watches(&v1alpha1.RunnerReplicaSet{}, toController(v1alpha1.KindRunnerDeployment),
			builder.WithPredicates(specChanged))
	for _, kind := range tracker.ScaleTargets() {
		b.Watches(kind.New(), &handler.EnqueueRequestForObject{},
			builder.WithPredicates(predicate.Or(hasSet, specChanged))).
			Watches(&corev1.ConfigMap{}, ToHolder(kind.Name)).
			Watches(&corev1.Namespace{}, controller.AllInNamespace(r.Client, kind.NewList()))
	}
	return b.Complete(r)
}

// Reconcile keeps the sets of the pools of one name.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (_ reconcile.Result, err error) {
	var due time.Time
	for _, kind := range tracker.ScaleTargets() {
		next, kindErr := r.keep(ctx, kind.New(), poolkey.Named(kind.Name, request.NamespacedName))
		due, err = schedule.Earliest(due, next), errors.Join(err, kindErr)
	}
	if due.IsZero() {
		return reconcile.Result{}, err
	}
	return controller.After(max(time.Until(due), time.Millisecond), err)
}

// dueUnless is when a set needs its next step, or zero if it is settled.
func dueUnless(isSettled bool, err error) (time.Time, error) {
	if isSettled {
		return time.Time{}, err
	}
	return time.Now().Add(2 * time.Second), err
}

// keep takes a pool's set a step further, and returns when it is due again, or zero.
func (r *Reconciler) keep(ctx context.Context, object client.Object, key poolkey.Pool) (due time.Time, _ error) {
	namespace, namespaceErr := r.Policy.Read(ctx, r.Client, key.Namespace)
	err := r.Client.Get(ctx, key.ObjectKey(), object, client.UnsafeDisableDeepCopy)
	if err := errors.Join(namespaceErr, client.IgnoreNotFound(err)); err != nil {
		return due, err
	}
	p, target := Pool{Wish: scaleset.Wish{Owner: key, Namespace: namespace}}, kinds.Of(object)
	if err != nil || object.GetDeletionTimestamp() != nil || target.HasSizes {
		return dueUnless(Keep(ctx, r.Keeper, p))
	}
	template, err := templateOf(ctx, r.Client, target)
	if err != nil {
		return due, err
	}
	if p.IsInvalid = template == target && len(target.Validate(namespace.Policy).Errors) > 0; p.IsInvalid ||
		!template.Config.InScaleSet() {
		return dueUnless(Keep(ctx, r.Keeper, p))
	}
	if v1alpha1.UnreadableOf(object) != nil {
		target.Max = template.Max
	}
	p.Config, p.Notify = namespace.Bind(template.Config).DeepCopy(), func() {}
	p.Room = RoomOf(target, r.StallAfter, time.Now())
	nextBounds, err := r.followAutoscaler(ctx, &p, target)
	if err != nil {
		return due, err
	}
	isSettled, err := Keep(ctx, r.Keeper, p)
	reason := condition.Get(target.Conditions, target.Status.ObservedGeneration).Reason
	due, err = dueUnless(isSettled && reason != v1alpha1.ReasonUnschedulable, err) // Time alone makes that a stall.
	return schedule.Earliest(due, nextBounds), err
}

// followAutoscaler gives the set the maximum of the pool's autoscaler, if there is one, and has it tell that of its
// jobs. It returns when a schedule may change the maximum, or zero.
func (r *Reconciler) followAutoscaler(ctx context.Context, p *Pool, target *kinds.Pool) (time.Time, error) {
	autoscaler, err := tracker.AutoscalerOf(ctx, r.Client, target)
	if autoscaler == nil {
		return time.Time{}, err
	}
	key, bounds := autoscaler.Key(), autoscaler.Bounds(time.Now())
	if p.Notify = func() { r.Autoscalers.WakeAutoscaler(key) }; autoscaler.Spec.MaxReplicas != nil {
		p.Most = bounds.Max
	}
	return bounds.Next, err
}
